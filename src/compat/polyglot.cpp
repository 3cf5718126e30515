#include "compat/polyglot.hpp"

#include <fmt/format.h>

#include "base/interrupt.hpp"
#include "base/posix.hpp"
#include "base/text.hpp"
#include "compat/expression.hpp"
#include "compat/namespaces.hpp"

namespace outspan::compat {

Polyglot::Polyglot(OptionTexts given) : options_(std::move(given)) {
  for (const auto& line : split_lines(environment_variable("OUTSPAN_POLYGLOT_OPTIONS").value_or(""))) {
    const auto equals = line.find('=');
    if (!line.empty())
      options_.emplace(line.substr(0, equals),
                       equals == std::string::npos ? "true" : line.substr(equals + 1));
  }
  check_options(options_);
}

/// Another thread may be connecting.
std::unique_lock<std::timed_mutex> Polyglot::enter() {
  std::unique_lock lock(mutex_, std::try_to_lock);
  while (!lock.owns_lock() && !lock.try_lock_until(std::chrono::system_clock::now() + kInterruptPeriod))
    check_interrupt();
  return lock;
}

ObjectPtr Polyglot::root_of(const std::string& language) {
  if (languages_.contains(language)) return languages_.at(language).root;
  auto settings = Settings::of(language, options_);
  // A worker serves one context at a time, so the two languages share theirs if they can.
  const auto twin = std::ranges::find_if(languages_, [&](const auto& other) {
    return other.second.session->settings().shaping == settings.shaping;
  });
  auto context =
      twin == languages_.end() ? Context::connect(settings.context) : twin->second.session->context();
  const auto session = std::make_shared<Session>(std::move(settings), std::move(context));
  return (languages_[language] = {session, root_namespace(session)}).root;
}

Value Polyglot::eval(const std::string& language, const std::string& text) {
  if (language != "controller" && language != "grcuda" && language != "js") {
    throw ArgumentError(fmt::format("There is no language '{}' here. Give controller, grcuda or js.",
                                    language.substr(0, 200)));
  }
  const auto expression = language == "js" ? nullptr : parse_expression(text);
  auto lock = enter();
  if (is_closed_) throw ArgumentError("The context is closed. Open another.");
  if (!expression) {
    if (!javascript_) javascript_ = start_javascript();
    const auto evaluate = javascript_;
    lock.unlock();
    return evaluate(text);
  }
  const auto root = root_of(language);
  lock.unlock();
  return expression(*root);
}

void Polyglot::close() {
  auto lock = enter();
  is_closed_ = true;
  javascript_ = nullptr;
  const auto languages = std::exchange(languages_, {});
  lock.unlock();
  std::exception_ptr first;
  for (const auto& [name, language] : languages) {
    try {
      language.session->close();
    } catch (...) {
      if (!first) first = std::current_exception();
    }
  }
  if (first) std::rethrow_exception(first);
}

}  // namespace outspan::compat
