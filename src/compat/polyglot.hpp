#pragma once
#include "compat/javascript.hpp"
#include "compat/session.hpp"

namespace outspan::compat {

/// The languages of one program. Each starts when it is first used.
class Polyglot {
public:
  /// `given` beats OUTSPAN_POLYGLOT_OPTIONS. Throws ArgumentError.
  explicit Polyglot(OptionTexts given);

  Value eval(const std::string& language, const std::string& text);
  /// Closes every language, and then throws the first failure.
  void close();

private:
  struct Language {
    SessionPtr session;
    ObjectPtr root;
  };

  std::unique_lock<std::timed_mutex> enter();
  ObjectPtr root_of(const std::string& language);

  OptionTexts options_;
  std::timed_mutex mutex_;
  std::map<std::string, Language> languages_;
  JavaScript javascript_;
  bool is_closed_ = false;
};

}  // namespace outspan::compat
