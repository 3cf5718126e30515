#include "api/door.hpp"
#include "controller/mapping.hpp"

using namespace outspan;
using namespace outspan::api;

struct outspan_mapping {
  Mapping mapping;
};

outspan_status outspan_array_map(const outspan_array* array, int is_writable, outspan_mapping** mapping) {
  return give(mapping, [&] { return Mapping(array_of(array), is_writable != 0); });
}

outspan_status outspan_attach(const char* handle, outspan_mapping** mapping) {
  return give(mapping, [&] { return Mapping(text(handle, "handle")); });
}

outspan_status outspan_mapping_describe(const outspan_mapping* mapping, outspan_mapping_info* info) {
  return guarded([&] {
    const auto& own = required(mapping, "mapping").mapping;
    required(info, "info") = {info_of(own.view()), own.data(), own.view().strides.data(),
                              own.is_writable() ? 1 : 0};
  });
}

outspan_status outspan_mapping_share(outspan_mapping* mapping, char** handle) {
  return guarded([&] {
    auto& result = required(handle, "the result");
    result = owned_copy(required(mapping, "mapping").mapping.share());
  });
}

void outspan_mapping_close(outspan_mapping* mapping) {
  if (mapping != nullptr) mapping->mapping.close();
}

void outspan_mapping_release(outspan_mapping* mapping) { delete mapping; }
