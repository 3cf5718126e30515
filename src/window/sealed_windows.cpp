#include "window/sealed_windows.hpp"

#include "window/sealed_messages.hpp"

namespace outspan::window::sealed {

class Windows::Entry final : public Window {
public:
  Entry(Windows& owner, std::span<std::byte> memory) : owner_(owner) {
    const std::scoped_lock lock(owner_.mutex_);
    key_ = {++owner_.last_id_, memory.size()};
    owner_.open_[key_.window] = memory;
  }
  ~Entry() override {
    const std::scoped_lock lock(owner_.mutex_);
    owner_.open_.erase(key_.window);
  }

  Bytes key() const override { return wire::Encoder(sizeof key_)(key_).take(); }

private:
  Windows& owner_;
  WindowKey key_;
};

std::unique_ptr<Window> Windows::expose(std::span<std::byte> memory) {
  return std::make_unique<Entry>(*this, memory);
}

Bytes Windows::answer(std::span<const std::uint8_t> message) {
  Request request;
  wire::Decoder decoder(message);
  decoder(request);
  std::uint64_t bytes = 0;
  for (const auto& [offset, length] : request.rows) {
    if (length == 0 || length > kChunkBytes - bytes)
      throw wire::DamagedMessage("with a row of a wrong length");
    bytes += length;
  }
  const auto* payload = decoder.take(request.is_put ? bytes : 0).data();
  decoder.finish();

  wire::Encoder answer(sizeof(Answer) + (request.is_put ? 0 : bytes));
  const std::scoped_lock lock(mutex_);
  const auto found = open_.find(request.window);
  if (found == open_.end()) return answer(Answer::NoWindow).take();
  const auto memory = found->second;
  for (const auto& [offset, length] : request.rows) {
    if (offset > memory.size() || length > memory.size() - offset) return answer(Answer::OutOfBounds).take();
  }
  answer(Answer::Done);
  for (const auto& [offset, length] : request.rows) {
    if (request.is_put) {
      std::memcpy(&memory[offset], std::exchange(payload, payload + length), length);
    } else {
      answer.append(&memory[offset], length);
    }
  }
  return answer.take();
}

}  // namespace outspan::window::sealed
