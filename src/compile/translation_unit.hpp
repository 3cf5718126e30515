#pragma once
#include <deque>

#include "compile/builtin_headers.hpp"
#include "compile/nvcc_options.hpp"
#include "compile/nvrtc.hpp"
#include "compile/outline.hpp"

namespace outspan {

struct Include {
  const Directive* directive = nullptr;
  std::string name;                 ///< As written.
  std::optional<std::size_t> file;  ///< Its place among the files, if it is the user's own.
  HeaderKind kind = HeaderKind::Unknown;
};

struct SourceFile {
  std::string name;  ///< By which NVRTC knows it.
  std::string text;  ///< In UTF-8, with "\n" ending its lines.
  bool is_on_disk = false;
  Tokens tokens;
  std::vector<Include> includes;
  /// Empty for a file that is included in the middle of a declaration.
  Outline outline;
};

/// A source, and each of the user's headers that it may include under any condition. The source is the first
/// file, and the second includes what -include names.
class TranslationUnit {
public:
  static constexpr std::size_t kMain = 0, kOptions = 1;

  /// Throws CompileError for a header that exists but cannot be read.
  TranslationUnit(const Source& source, const NvccOptions& options);
  TranslationUnit(const TranslationUnit&) = delete;
  TranslationUnit& operator=(const TranslationUnit&) = delete;

  const std::deque<SourceFile>& files() const { return files_; }
  const Macros& macros() const { return macros_; }
  /// Whether -D or -U names it.
  bool is_set_by_option(std::string_view macro) const;

private:
  std::size_t add_file(std::string name, const std::string& text, bool is_on_disk);
  std::optional<std::size_t> find_header(const SourceFile& includer, std::string name, bool is_quoted);
  void read_includes(SourceFile& file);
  void draw_outlines();

  std::vector<std::filesystem::path> folders_;
  std::string option_text_;
  Tokens option_macros_;
  std::deque<SourceFile> files_;
  std::map<std::string, std::size_t> places_;
  Macros macros_;
};

}  // namespace outspan
