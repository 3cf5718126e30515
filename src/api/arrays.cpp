#include "api/door.hpp"

using namespace outspan;
using namespace outspan::api;

namespace {

static_assert(OUTSPAN_SLICE == raw(Index::Kind::Slice) && OUTSPAN_ELLIPSIS == raw(Index::Kind::Ellipsis));

Shape shape_of(const std::uint64_t* shape, std::size_t dimensions) {
  const auto extents = required(shape, dimensions, "shape");
  return {extents.begin(), extents.end()};
}

template <class Derive>
outspan_status give_view(const outspan_array* array, outspan_array** output, Derive derive) {
  return give(output, [&] { return array_of(array).with(derive(array_of(array).view())); });
}

}  // namespace

outspan_status outspan_zeros(outspan_context* context, const char* dtype, const uint64_t* shape,
                             size_t dimensions, outspan_array** array) {
  return give(array, [&] {
    return Array::zeros(required(context, "context").context, Dtype::parse(text(dtype, "dtype")),
                        shape_of(shape, dimensions));
  });
}

outspan_status outspan_load(outspan_context* context, const char* path, const char* dtype,
                            const uint64_t* shape, size_t dimensions, uint64_t offset,
                            outspan_array** array) {
  return give(array, [&] {
    return Array::load(required(context, "context").context, text(path, "path"),
                       dtype == nullptr ? std::nullopt : std::optional(StoredType::parse(dtype)),
                       shape == nullptr ? std::nullopt : std::optional(shape_of(shape, dimensions)), offset);
  });
}

outspan_status outspan_array_describe(const outspan_array* array, outspan_array_info* info) {
  return guarded([&] { required(info, "info") = info_of(array_of(array).view()); });
}

outspan_status outspan_array_index(const outspan_array* array, const outspan_index* indices, size_t count,
                                   outspan_array** view) {
  return give_view(array, view, [&](const View& whole) {
    std::vector<Index> items;
    for (const auto& [kind, start, stop, step] : required(indices, count, "indices")) {
      if (kind > OUTSPAN_ELLIPSIS)
        throw ArgumentError("An index has an unknown kind. Use an outspan_index_kind.");
      items.push_back({static_cast<Index::Kind>(kind), start, stop, step});
    }
    return whole.indexed(items);
  });
}

outspan_status outspan_array_reshape(const outspan_array* array, const int64_t* shape, size_t dimensions,
                                     outspan_array** view) {
  return give_view(array, view,
                   [&](const View& whole) { return whole.reshaped(required(shape, dimensions, "shape")); });
}

outspan_status outspan_array_view(const outspan_array* array, const char* dtype, outspan_array** view) {
  return give_view(array, view,
                   [&](const View& whole) { return whole.retyped(Dtype::parse(text(dtype, "dtype"))); });
}

outspan_status outspan_array_read(const outspan_array* array, void* elements, uint64_t bytes) {
  return guarded(
      [&] { array_of(array).read(required(static_cast<std::byte*>(elements), bytes, "elements")); });
}

outspan_status outspan_array_write(const outspan_array* array, const void* elements, uint64_t bytes) {
  return guarded(
      [&] { array_of(array).write(required(static_cast<const std::byte*>(elements), bytes, "elements")); });
}

outspan_status outspan_array_fill(const outspan_array* array, const void* element, uint64_t bytes) {
  return guarded([&] {
    const auto value = required(static_cast<const std::uint8_t*>(element), bytes, "element");
    array_of(array).fill({value.begin(), value.end()});
  });
}

outspan_status outspan_array_assign(const outspan_array* array, const outspan_array* source) {
  return guarded([&] { array_of(array).assign(required(source, "source").array); });
}

outspan_status outspan_array_copy(const outspan_array* array, outspan_array** copy) {
  return give(copy, [&] { return array_of(array).copy(); });
}

outspan_status outspan_array_save(const outspan_array* array, const char* path) {
  return guarded([&] { array_of(array).save(text(path, "path")); });
}

void outspan_array_free(const outspan_array* array) {
  if (array != nullptr) array->array.free();
}

void outspan_array_release(outspan_array* array) { delete array; }
