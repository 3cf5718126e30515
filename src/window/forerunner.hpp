#pragma once
#include <condition_variable>
#include <thread>

#include "window/aperture.hpp"

namespace outspan::window {

/// Watches a writable aperture, and makes huge pages just ahead of whoever is filling it, in any process.
/// Most systems give shared memory none by themselves, and small pages take several times as long to touch.
/// It runs no further ahead than has been filled, so an aperture that is picked at stays sparse.
class Forerunner {
public:
  /// Below this it is not worth a thread.
  static constexpr std::uint64_t kLeastBytes = 8 << 20;

  /// The aperture must stay open meanwhile, and all its bytes may take memory.
  explicit Forerunner(const Aperture& aperture);

private:
  void watch(const std::stop_token& stop);
  /// Returns whether it has found anyone to run ahead of.
  bool look(const std::stop_token& stop);
  std::uint64_t touched_bytes(std::uint64_t huge_page) const;

  const Aperture& aperture_;
  Region unfilled_;         // whole huge pages, by their offsets in the shared memory
  std::uint64_t next_ = 0;  // where the last look has stopped
  std::uint64_t credit_ = 0;
  std::jthread thread_;
};

}  // namespace outspan::window
