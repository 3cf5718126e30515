#pragma once
#include "device/cpu/runtime.hpp"
#include "device/cpu/schedule.hpp"

namespace outspan::cpu {

/// The frames, shared and local memory of one gang. It is reused from gang to gang, and never cleared.
class Scratch {
public:
  /// What a gang of `blocks` blocks like `gang`'s needs.
  static std::uint64_t bytes_for(const Schedule& schedule, const Gang& gang, std::uint32_t blocks);
  void fit(const Schedule& schedule, const Gang& gang);

  std::byte* frames() { return lines_.front().bytes.data(); }
  std::byte* shared() { return frames() + frame_bytes_; }
  std::byte* local() { return shared() + shared_bytes_; }
  std::uint64_t bytes() const { return lines_.size() * sizeof(Line); }

private:
  struct alignas(kCacheLine) Line {
    std::array<std::byte, kCacheLine> bytes;
  };
  std::vector<Line> lines_;
  std::uint64_t frame_bytes_ = 0, shared_bytes_ = 0;
};

}  // namespace outspan::cpu
