#pragma once
#include <sys/types.h>

#include <memory>
#include <thread>

#include "base/launch.hpp"
#include "window/aperture.hpp"

/// How other processes of this user on this machine get an aperture on the same memory, and lose it again.
/// Each stays connected to the owner by a Unix socket, which brings it the memory's descriptor, and whose end
/// tells it to close its aperture.
namespace outspan::window {

/// Lets processes attach for as long as it lives.
class Offer {
public:
  /// They also get `description`. The aperture must stay open meanwhile. Throws CapacityError.
  Offer(const Aperture& aperture, const Bytes& description);
  Offer(const Offer&) = delete;
  Offer& operator=(const Offer&) = delete;
  /// Waits until each has closed its aperture, or has not answered for some seconds. Not for a fork to call.
  ~Offer();

  const std::string& handle() const { return handle_; }

private:
  void serve();
  void admit();
  /// Returns whether `other` is readable.
  bool await_departures(int other, int milliseconds);

  std::string handle_;
  int memory_;
  FileDescriptor note_, listener_;
  std::vector<FileDescriptor> guests_;
  std::thread thread_;
};

/// An aperture that closes when its Offer goes.
class Attachment {
public:
  /// Throws ArgumentError, CapacityError or Interrupted.
  explicit Attachment(const std::string& handle);
  Attachment(const Attachment&) = delete;
  Attachment& operator=(const Attachment&) = delete;
  /// Closes the aperture. Not for a fork to call.
  ~Attachment();

  const std::shared_ptr<Aperture>& aperture() const { return aperture_; }
  const Bytes& description() const { return description_; }

private:
  FileDescriptor connection_;
  std::shared_ptr<Aperture> aperture_;
  Bytes description_;
  std::thread thread_;
};

}  // namespace outspan::window
