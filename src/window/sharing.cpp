#include "window/sharing.hpp"

#include <fmt/ranges.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstring>

#include "base/error.hpp"
#include "wire/codec.hpp"
#include "wire/local_socket.hpp"

namespace outspan::window {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view kPrefix = "outspan-" OUTSPAN_VERSION "-mapping-";
constexpr std::size_t kNameBytes = 16;
constexpr auto kLeaveTime = 5s, kAnswerTime = 30s;

/// The owner's one message: a byte, with the descriptors of the memory and of a file that describes the view.
struct Parcel {
  using Descriptors = std::array<int, 2>;

  char byte = 0;
  iovec data{&byte, 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(Descriptors))> control{};
  msghdr header{nullptr, 0, &data, 1, control.data(), control.size(), 0};

  cmsghdr& rights() { return *reinterpret_cast<cmsghdr*>(control.data()); }
};

bool send_descriptors(int socket, const Parcel::Descriptors& descriptors) {
  Parcel parcel;
  parcel.rights() = {CMSG_LEN(sizeof descriptors), SOL_SOCKET, SCM_RIGHTS};
  std::memcpy(CMSG_DATA(&parcel.rights()), descriptors.data(), sizeof descriptors);
  return sendmsg(socket, &parcel.header, MSG_NOSIGNAL) == 1;
}

std::pair<FileDescriptor, FileDescriptor> receive_descriptors(int socket) {
  Parcel parcel;
  if (recvmsg(socket, &parcel.header, MSG_CMSG_CLOEXEC) != 1) throw wire::ConnectionLost("it has just ended");
  Parcel::Descriptors numbers{-1, -1};
  if (const auto& rights = parcel.rights(); rights.cmsg_type == SCM_RIGHTS)
    std::memcpy(numbers.data(), CMSG_DATA(&rights), std::min(sizeof numbers, rights.cmsg_len - CMSG_LEN(0)));
  std::pair descriptors{FileDescriptor(numbers[0]), FileDescriptor(numbers[1])};
  if (!descriptors.second) throw CapacityError("Cannot attach: too many files are open. Raise `ulimit -n`.");
  return descriptors;
}

/// The names of such sockets are no secret, and have no permissions.
bool is_same_user(int socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  return getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == geteuid();
}

[[noreturn]] void refuse_offer() {
  throw CapacityError("Cannot share the mapping: " + system_reason() + ". Raise `ulimit -n`.");
}

Bytes contents_of(const FileDescriptor& file) {
  struct stat status{};
  Bytes bytes(fstat(file.get(), &status) == 0 ? status.st_size : 0);
  if (!read_fully(file.get(), 0, std::as_writable_bytes(std::span(bytes))))
    throw wire::ConnectionLost(system_reason());
  return bytes;
}

}  // namespace

Offer::Offer(const Aperture& aperture, const Bytes& description)
    : memory_(aperture.descriptor()), note_(memfd_create("outspan-view", MFD_CLOEXEC)) {
  const auto key = wire::random_key();
  handle_ = fmt::format("{}{:02x}", kPrefix, fmt::join(std::span(key).first(kNameBytes), ""));
  const auto& [bytes, is_writable] = aperture.place();
  const auto note = wire::Encoder()(bytes.begin, bytes.end, is_writable, description).take();
  if (!note_ || !write_fully(note_.get(), 0, std::as_bytes(std::span(note)))) refuse_offer();
  try {
    listener_ = wire::listen_locally(handle_);
  } catch (const WorkerError&) {
    refuse_offer();
  }
  thread_ = std::thread([this] { serve(); });
}

/// Sockets are shut down, as closing one does nothing while a fork has it too.
Offer::~Offer() {
  shutdown(listener_.get(), SHUT_RDWR);
  thread_.join();
  while (const FileDescriptor late{accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC)})
    shutdown(late.get(), SHUT_RDWR);
  for (const auto& guest : guests_) shutdown(guest.get(), SHUT_WR);
  const auto deadline = wire::Clock::now() + kLeaveTime;
  while (!guests_.empty() && wire::Clock::now() < deadline) await_departures(-1, 100);
  if (!guests_.empty())
    warn_once(
        "a process that is attached to a mapping does not answer. End it before it writes there again.");
}

void Offer::serve() {
  while (true) {
    if (!await_departures(listener_.get(), -1)) continue;
    if (pollfd ended{listener_.get(), POLLRDHUP, 0}; poll(&ended, 1, 0) > 0) return;
    admit();
  }
}

void Offer::admit() {
  FileDescriptor guest(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
  if (!guest) return std::this_thread::sleep_for(10ms);  // Out of descriptors, until a guest leaves.
  if (is_same_user(guest.get()) && send_descriptors(guest.get(), {memory_, note_.get()}))
    guests_.push_back(std::move(guest));
}

bool Offer::await_departures(int other, int milliseconds) {
  std::vector<pollfd> wanted;
  wanted.reserve(guests_.size() + 1);
  for (const auto& guest : guests_) wanted.push_back({guest.get(), POLLRDHUP, 0});
  wanted.push_back({other, POLLIN, 0});
  if (poll(wanted.data(), wanted.size(), milliseconds) <= 0) return false;
  for (auto i = guests_.size(); i-- > 0;) {
    if (wanted[i].revents != 0) guests_.erase(guests_.begin() + static_cast<std::ptrdiff_t>(i));
  }
  return wanted.back().revents != 0;
}

Attachment::Attachment(const std::string& handle) {
  if (!handle.starts_with(kPrefix) || handle.size() != kPrefix.size() + 2 * kNameBytes) {
    throw ArgumentError("That is not a handle of Outspan " OUTSPAN_VERSION
                        ". Give what share() has returned, with the same version on both sides.");
  }
  try {
    connection_ = wire::connect_locally(handle);
    if (!is_same_user(connection_.get())) throw wire::ConnectionLost("it is another user's");
    wire::await({connection_.get(), POLLIN, 0}, wire::Clock::now() + kAnswerTime);
    const auto [memory, note] = receive_descriptors(connection_.get());
    Aperture::Place place;
    const auto contents = contents_of(note);
    wire::Decoder{contents}(place.bytes.begin, place.bytes.end, place.is_writable, description_).finish();
    aperture_ = std::make_shared<Aperture>(memory.get(), place);
  } catch (const wire::ConnectionLost& loss) {
    throw ArgumentError(fmt::format(
        "Cannot attach to the mapping ({}). Attach while it is open, as its user, and on its machine.",
        loss.what()));
  }
  aperture_->let_go();
  thread_ = std::thread([this] {
    for (pollfd ended{connection_.get(), POLLRDHUP, 0}; poll(&ended, 1, -1) <= 0;) continue;
    aperture_->close();
    shutdown(connection_.get(), SHUT_RDWR);
  });
}

Attachment::~Attachment() {
  shutdown(connection_.get(), SHUT_RD);
  thread_.join();
}

}  // namespace outspan::window
