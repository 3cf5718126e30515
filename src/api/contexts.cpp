#include <fmt/format.h>

#include "api/door.hpp"
#include "base/text.hpp"

using namespace outspan;
using namespace outspan::api;

namespace {

Context& context_of(outspan_context* handle) { return *required(handle, "context").context; }

}  // namespace

outspan_status outspan_connect(const outspan_pair* options, size_t count, outspan_context** context) {
  return guarded([&] {
    auto& result = required(context, "context");
    result = new outspan_context{Context::connect(Options::parse(map_of(options, count, "options")))};
  });
}

outspan_status outspan_sync(outspan_context* context) {
  return guarded([&] { context_of(context).sync(); });
}

outspan_status outspan_close(outspan_context* context) {
  return guarded([&] { context_of(context).close(); });
}

void outspan_abandon(outspan_context* context) {
  if (context != nullptr) context->context->stop();
}

void outspan_context_release(outspan_context* context) { delete context; }

outspan_status outspan_stats(outspan_context* context, char** json) {
  return guarded([&] {
    auto& result = required(json, "json");
    result = owned_copy(context_of(context).status().json());
  });
}

outspan_status outspan_counter(outspan_context* context, const char* name, uint64_t* value) {
  return guarded([&] {
    std::vector<std::string> known;
    for (const auto& [candidate, count] : context_of(context).status().counters()) {
      if (candidate == text(name, "name")) return void(required(value, "value") = count);
      known.push_back(candidate);
    }
    throw ArgumentError(fmt::format("There is no counter '{}'. The counters are: {}.", name, joined(known)));
  });
}
