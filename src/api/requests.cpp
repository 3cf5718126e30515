#include "api/door.hpp"

using namespace outspan;
using namespace outspan::api;

outspan_status outspan_array_get_async(const outspan_array* array, const outspan_destination* buffer,
                                       outspan_request** request) {
  std::shared_ptr<std::byte> first;
  const auto status = guarded([&] {
    const auto own = required(buffer, "buffer");
    first = {static_cast<std::byte*>(own.elements), [own](std::byte*) {
               if (own.release != nullptr) own.release(own.owner);
             }};
  });
  if (status != OUTSPAN_OK) return status;
  return give(request, [&] {
    required(first.get(), buffer->bytes, "elements");
    const auto axes = buffer->strides == nullptr ? 0 : array_of(array).view().shape.size();
    return array_of(array).get_async(std::move(first), buffer->bytes, {buffer->strides, axes});
  });
}

outspan_status outspan_array_put_async(const outspan_array* array, const void* elements, uint64_t bytes,
                                       outspan_request** request) {
  return give(request, [&] {
    return array_of(array).put_async(required(static_cast<const std::byte*>(elements), bytes, "elements"));
  });
}

outspan_status outspan_array_flush(const outspan_array* array, outspan_request** request) {
  return give(request, [&] { return array_of(array).flush(); });
}

outspan_status outspan_array_save_async(const outspan_array* array, const char* path,
                                        outspan_request** request) {
  return give(request, [&] { return array_of(array).save_async(text(path, "path")); });
}

outspan_status outspan_request_test(const outspan_request* request, int* is_over) {
  return guarded([&] {
    auto& result = required(is_over, "the result");
    result = required(request, "request").request.test() ? 1 : 0;
  });
}

outspan_status outspan_request_wait(const outspan_request* request) {
  return guarded([&] { required(request, "request").request.wait(); });
}

void outspan_request_release(outspan_request* request) { delete request; }
