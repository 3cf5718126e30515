#include "wire/channel.hpp"

#include <sodium.h>
#include <sys/socket.h>

#include <cstring>

#include "base/error.hpp"
#include "base/interrupt.hpp"

namespace outspan::wire {
namespace {

using Length = std::uint32_t;
constexpr std::size_t kTagBytes = crypto_secretbox_MACBYTES, kReadBytes = 32 << 10;

std::array<std::uint8_t, crypto_secretbox_NONCEBYTES> nonce(std::uint64_t count) {
  std::array<std::uint8_t, crypto_secretbox_NONCEBYTES> bytes{};
  std::memcpy(bytes.data(), &count, sizeof count);
  return bytes;
}

/// Moves the rest to the front only when that costs less than what has been consumed.
void drop_consumed(Bytes& buffer, std::size_t& consumed) {
  if (2 * consumed < buffer.size()) return;
  buffer.erase(buffer.begin(), buffer.begin() + static_cast<std::ptrdiff_t>(std::exchange(consumed, 0)));
}

}  // namespace

void await(pollfd wanted, Clock::time_point deadline) {
  while (true) {
    if (Clock::now() > deadline) throw TimedOut();
    if (poll(&wanted, 1, kInterruptPeriod.count()) > 0) return;
    check_interrupt();
  }
}

Channel::Channel(FileDescriptor socket, std::uint32_t longest)
    : socket_(std::move(socket)), longest_(longest) {}

void Channel::seal(const SessionKeys& keys) {
  keys_ = keys;
  longest_ = ~Length{0};
}

void Channel::append(std::span<const std::uint8_t> message) {
  if (message.size() > ~Length{0} - kTagBytes)
    throw InternalError("A message is longer than 4 GiB. Please report it.");
  const auto length = static_cast<Length>(message.size() + (keys_ ? kTagBytes : 0));
  backlog_.resize(backlog_.size() + sizeof length + length);
  auto* payload = backlog_.data() + backlog_.size() - length;
  std::memcpy(payload - sizeof length, &length, sizeof length);
  if (keys_) {
    crypto_secretbox_easy(payload, message.data(), message.size(), nonce(sent_count_++).data(),
                          keys_->outgoing.data());
  } else {
    std::ranges::copy(message, payload);
  }
}

bool Channel::send(std::span<const std::uint8_t> message) { return post(message), flush(); }

void Channel::post(std::span<const std::uint8_t> message) {
  const std::scoped_lock lock(sending_);
  append(message);
}

bool Channel::flush() {
  const std::scoped_lock lock(sending_);
  if (is_blocked_) return false;
  write_backlog();
  return is_blocked_;
}

void Channel::write_backlog() {
  while (flushed_ < backlog_.size()) {
    const auto count = ::send(socket_.get(), backlog_.data() + flushed_, backlog_.size() - flushed_,
                              MSG_DONTWAIT | MSG_NOSIGNAL);
    if (count < 0 && (errno == EAGAIN || errno == EINTR)) break;
    // The receiving side reports a broken connection.
    flushed_ = count < 0 ? backlog_.size() : flushed_ + static_cast<std::size_t>(count);
  }
  is_blocked_ = flushed_ < backlog_.size();
  drop_consumed(backlog_, flushed_);
}

void Channel::hang_up() const { shutdown(socket_.get(), SHUT_WR); }

void Channel::cut_off() const {
  const linger not_at_all{.l_onoff = 1, .l_linger = 0};
  setsockopt(socket_.get(), SOL_SOCKET, SO_LINGER, &not_at_all, sizeof not_at_all);
  shutdown(socket_.get(), SHUT_RDWR);  // A fork may hold it open.
}

pollfd Channel::interest() const {
  const std::scoped_lock lock(sending_);
  return {socket_.get(), static_cast<short>(is_blocked_ ? POLLIN | POLLOUT : POLLIN), 0};
}

bool Channel::has_message() const {
  Length length = 0;
  if (inbox_.size() - taken_ < sizeof length) return false;
  std::memcpy(&length, inbox_.data() + taken_, sizeof length);
  return length > longest_ || inbox_.size() - taken_ - sizeof length >= length;
}

std::optional<Bytes> Channel::take_message() {
  if (!has_message()) return std::nullopt;
  Length length = 0;
  std::memcpy(&length, inbox_.data() + taken_, sizeof length);
  if (length > longest_) throw ConnectionLost("it does not speak Outspan's protocol");
  const auto* payload = inbox_.data() + taken_ + sizeof length;
  taken_ += sizeof length + length;
  if (!keys_) return Bytes(payload, payload + length);
  Bytes message(length);
  if (length < kTagBytes ||
      crypto_secretbox_open_easy(message.data(), payload, length, nonce(received_count_++).data(),
                                 keys_->incoming.data()) != 0) {
    throw ConnectionLost("one of its messages was altered on the way");
  }
  message.resize(length - kTagBytes);
  return message;
}

std::optional<Bytes> Channel::receive() {
  while (true) {
    if (auto message = take_message()) return message;
    {
      const std::scoped_lock lock(sending_);
      if (is_blocked_) write_backlog();
    }
    drop_consumed(inbox_, taken_);
    std::array<std::uint8_t, kReadBytes> fresh;
    const auto wanted = std::min(fresh.size(), sizeof(Length) + longest_);
    const auto count = recv(socket_.get(), fresh.data(), wanted, MSG_DONTWAIT);
    if (count < 0 && (errno == EAGAIN || errno == EINTR)) return std::nullopt;
    if (count == 0 || (count < 0 && errno == ECONNRESET)) throw ConnectionLost("it closed the connection");
    if (count < 0) throw ConnectionLost(system_reason());
    inbox_.insert(inbox_.end(), fresh.begin(), fresh.begin() + count);
  }
}

Bytes Channel::receive(Clock::time_point deadline) {
  while (true) {
    if (auto message = receive()) return std::move(*message);
    await(interest(), deadline);
  }
}

}  // namespace outspan::wire
