#include "window/spare_buffers.hpp"

#include <mutex>

namespace outspan::window {
namespace {

constexpr std::size_t kLeastBytes = 32 << 10, kMostSpares = 16;

struct Spares {
  std::mutex mutex;
  std::vector<Bytes> buffers;
};

/// It is never destroyed, as a transport's thread may outlast the exit handlers.
Spares& spares() {
  static auto* const instance = new Spares;
  return *instance;
}

}  // namespace

Bytes take_buffer(std::size_t bytes) {
  Bytes buffer;
  if (bytes >= kLeastBytes) {
    auto& [mutex, buffers] = spares();
    const std::scoped_lock lock(mutex);
    if (!buffers.empty()) buffer = std::move(buffers.back()), buffers.pop_back();
  }
  buffer.reserve(bytes);
  buffer.resize(bytes);
  return buffer;
}

void give_back(Bytes buffer) {
  if (buffer.size() < kLeastBytes) return;
  auto& [mutex, buffers] = spares();
  const std::scoped_lock lock(mutex);
  if (buffers.size() < kMostSpares) buffers.push_back(std::move(buffer));
}

}  // namespace outspan::window
