#pragma once
#include <filesystem>

#include "controller/options.hpp"

namespace outspan::compat {

/// Options by their full names, such as "controller.WorkersNetInfo".
using OptionTexts = std::map<std::string, std::string>;

/// What the options ask of one language. Every failure is an ArgumentError.
struct Settings {
  Options context;
  OptionTexts shown;  ///< Each of the language's options, with the value in force.
  /// Those that change how a context works. Languages that agree on these share one.
  OptionTexts shaping;
  bool is_synchronous = false, is_mock = false, writes_timers = false, prints_timers = false;
  std::optional<std::filesystem::path> graph_file;

  /// `language` is "controller" or "grcuda". It reads the bandwidth file if the policy needs one.
  static Settings of(const std::string& language, const OptionTexts& given);
};

std::vector<std::string> option_names(const std::string& language);

/// Refuses an unknown name or value, in any language.
void check_options(const OptionTexts& given);

}  // namespace outspan::compat
