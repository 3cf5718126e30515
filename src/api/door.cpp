#include "api/door.hpp"

#include <fmt/format.h>

#include <cstring>

#include "base/interrupt.hpp"

namespace outspan::api {
namespace {

thread_local std::string last_error;

static_assert(OUTSPAN_COMPILE_ERROR == raw(ErrorKind::Compile) &&
              OUTSPAN_INTERNAL_ERROR == raw(ErrorKind::Internal));

}  // namespace

outspan_status record_failure() noexcept {
  auto failure = current_failure();
  last_error = std::move(failure.message);
  return static_cast<outspan_status>(failure.kind);
}

void refuse_null(const char* name) {
  throw ArgumentError(fmt::format("`{}` is NULL. Pass a valid pointer.", name));
}

std::map<std::string, std::string> map_of(const outspan_pair* pairs, std::size_t count, const char* name) {
  std::map<std::string, std::string> entries;
  for (const auto& pair : required(pairs, count, name)) {
    if (pair.value != nullptr) entries[text(pair.name, "name")] = pair.value;
  }
  return entries;
}

char* owned_copy(const std::string& text) {
  return static_cast<char*>(std::memcpy(new char[text.size() + 1], text.c_str(), text.size() + 1));
}

}  // namespace outspan::api

const char* outspan_version() { return OUTSPAN_VERSION; }

const char* outspan_last_error() { return outspan::api::last_error.c_str(); }

void outspan_set_interrupt_check(int (*check)()) { outspan::set_interrupt_check(check); }

void outspan_text_release(char* text) { delete[] text; }
