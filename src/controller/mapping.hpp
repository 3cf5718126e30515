#pragma once
#include "controller/array.hpp"
#include "window/forerunner.hpp"
#include "window/sharing.hpp"

namespace outspan {

/// A view's elements in the controller's memory, for the program to use in place. While it is open it keeps
/// that memory, even if the array is freed or the context ends. Safe to use from any thread.
class Mapping {
public:
  /// Waits for the launches that it would conflict with, and throws the failure that has spoilt its bytes.
  Mapping(const Array& array, bool is_writable);
  /// That of another process, from its `share`.
  explicit Mapping(const std::string& handle);
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;
  ~Mapping() { close(); }

  const View& view() const { return view_; }
  /// The first element. It stays a valid address after `close`.
  std::byte* data() const { return aperture_->data() + (view_.offset - view_.hull().begin); }
  bool is_writable() const { return is_writable_; }

  /// Throws ArgumentError unless it is this process's own, and open.
  std::string share();
  void close() noexcept;

private:
  struct Claim {
    std::shared_ptr<Context> context;
    std::shared_ptr<void> tenure;
    OpenMappings::Id id;
  };

  /// The gaps of a view are not in the budget, so only one without any gets huge pages.
  bool is_dense() const { return view_.bytes() == view_.hull().size(); }

  View view_;
  bool is_writable_ = false;
  pid_t process_;
  std::shared_ptr<window::Aperture> aperture_;
  std::mutex mutex_;
  std::optional<Claim> claim_;
  std::unique_ptr<window::Forerunner> forerunner_;
  std::unique_ptr<window::Offer> offer_;
  std::unique_ptr<window::Attachment> attachment_;
};

}  // namespace outspan
