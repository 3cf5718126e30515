#include "window/open_windows.hpp"

#include <ranges>

namespace outspan::window {
namespace {

/// They stay in the message, where they are not aligned.
auto read_places(wire::Decoder& decoder) {
  std::uint64_t count = 0;
  const auto* first = decoder(count).take(count, sizeof(Place)).data();
  return std::views::iota(std::size_t{0}, count) | std::views::transform([first](std::size_t index) {
           Place place;
           std::memcpy(&place, first + index * sizeof place, sizeof place);
           return place;
         });
}

}  // namespace

class OpenWindows::Entry final : public Window {
public:
  Entry(OpenWindows& owner, std::span<std::byte> memory) : owner_(owner) {
    const std::scoped_lock lock(owner_.mutex_);
    key_ = {++owner_.last_id_, memory.size()};
    owner_.open_[key_.window] = memory;
  }
  ~Entry() override {
    const std::scoped_lock lock(owner_.mutex_);
    owner_.open_.erase(key_.window);
    owner_.recent_ = owner_.open_.end();
  }

  Bytes key() const override { return wire::Encoder(sizeof key_)(key_).take(); }

private:
  OpenWindows& owner_;
  WindowKey key_;
};

std::unique_ptr<Window> OpenWindows::expose(std::span<std::byte> memory) {
  return std::make_unique<Entry>(*this, memory);
}

inline const std::span<std::byte>* OpenWindows::find(std::uint64_t window) {
  if (recent_ == open_.end() || recent_->first != window) recent_ = open_.find(window);
  return recent_ == open_.end() ? nullptr : &recent_->second;
}

inline Answer OpenWindows::check(const Place& place) {
  const auto* memory = find(place.window);
  if (memory == nullptr) return Answer::NoWindow;
  return place.bytes() > 0 && fits(place.strip(), memory->size()) ? Answer::Done : Answer::OutOfBounds;
}

Answer OpenWindows::use(const Place& place, const std::function<void(std::byte*)>& work) {
  const std::scoped_lock lock(mutex_);
  const auto answer = check(place);
  if (answer == Answer::Done) work(find(place.window)->data() + place.begin);
  return answer;
}

void OpenWindows::serve(MessageView request, const std::function<void(Message)>& reply) {
  wire::Decoder decoder(request.head);
  bool is_put = false;
  const auto places = read_places(decoder(is_put));

  const std::scoped_lock lock(mutex_);
  std::uint64_t bytes = 0;
  auto verdict = Answer::Done;
  for (const auto place : places) {
    if (place.bytes() > kMessageBytes - bytes) throw wire::DamagedMessage("that asks for too much");
    bytes += place.bytes();
    if (verdict == Answer::Done) verdict = check(place);
    // Scattered places would otherwise miss the cache one after another.
    if (verdict == Answer::Done) __builtin_prefetch(find(place.window)->data() + place.begin);
  }
  const auto* data = request.data(decoder, is_put ? bytes : 0).data();

  Message answer{{raw(verdict)}};
  if (verdict != Answer::Done) return reply(std::move(answer));
  if (is_put) {
    for (const auto place : places) data = scatter(data, place.strip(), find(place.window)->data());
  } else if (places.size() == 1 && places[0].rows == 1 && bytes >= kLongRunBytes) {
    answer.send_from(find(places[0].window)->data() + places[0].begin, bytes);
  } else {
    answer.head = take_buffer(sizeof verdict + bytes);
    answer.head.front() = raw(verdict);
    auto* packed = answer.packed(bytes).data();
    for (const auto place : places) packed = gather(find(place.window)->data(), place.strip(), packed);
  }
  reply(std::move(answer));
}

}  // namespace outspan::window
