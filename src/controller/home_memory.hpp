#pragma once
#include <map>
#include <set>

#include "storage/storage.hpp"
#include "window/aperture.hpp"
#include "window/sealed_transport.hpp"
#include "window/window_table.hpp"

namespace outspan {

/// The controller's copy of each array, and the steps that work on it. Safe to use from any thread.
class HomeMemory {
public:
  explicit HomeMemory(std::filesystem::path spill_dir) : storage_(std::move(spill_dir)) {}
  HomeMemory(const HomeMemory&) = delete;
  HomeMemory& operator=(const HomeMemory&) = delete;
  ~HomeMemory();

  const window::SharedMemory& shared() const { return shared_; }
  /// Lets workers on other machines reach the arrays.
  void open_to(const window::Interface& interface, const std::optional<window::Membership>& sealed) {
    transport_ = sealed ? window::open_sealed(*sealed) : window::open_ucx(interface);
  }

  /// See Transport.
  void lose(WorkerId peer) {
    if (transport_) transport_->lose(peer);
  }
  void renew() {
    if (transport_) transport_->renew();
  }

  /// Returns the array's logical address, which is `base` for one that is made again. Throws CapacityError.
  std::uint64_t add(ArrayId array, std::uint64_t bytes, FileSource source,
                    std::optional<std::uint64_t> base = {});
  std::shared_ptr<const Pages> pages(ArrayId array) const { return storage_.pages(array); }
  Storage& storage() { return storage_; }

  /// On those bytes of the array. Throws CapacityError.
  std::shared_ptr<window::Aperture> open_aperture(ArrayId array, window::Aperture::Place place);

  /// Returns the key.
  Bytes expose(StepId step, const step::Expose& order);
  void withdraw(StepId exposure) { windows_.close(exposure); }
  /// It completes on another thread.
  void release(ArrayId array, Completion completion);

private:
  using Apertures = std::vector<std::weak_ptr<window::Aperture>>;

  static void let_go(const Apertures& apertures);

  window::SharedMemory shared_ = window::SharedMemory::create();
  std::mutex mutex_;
  std::map<ArrayId, std::uint64_t> bases_;
  std::set<std::uint64_t> taken_bases_;
  std::map<ArrayId, Apertures> apertures_;
  std::uint64_t last_base_ = 0;
  std::unique_ptr<window::Transport> transport_;
  window::WindowTable windows_;
  Storage storage_;
};

}  // namespace outspan
