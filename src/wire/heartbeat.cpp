#include "wire/heartbeat.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

namespace outspan::wire {
namespace {

/// TCP_USER_TIMEOUT would also end a connection whose peer is alive but does not read.
bool is_cut_off(int socket, Clock::duration timeout) {
  tcp_info state{};
  socklen_t size = sizeof state;
  return getsockopt(socket, IPPROTO_TCP, TCP_INFO, &state, &size) == 0 &&
         state.tcpi_retransmits + state.tcpi_probes >= 2 &&
         std::chrono::milliseconds(state.tcpi_last_ack_recv) > timeout;
}

}  // namespace

Heartbeat::Heartbeat(Channel& channel, const Doorbell& flush_later, Clock::duration timeout)
    : thread_([&channel, &flush_later, timeout](const std::stop_token& stop) {
        std::mutex mutex;
        std::unique_lock lock(mutex);
        std::condition_variable_any never;
        while (!never.wait_for(lock, stop, beat_period(timeout) / 2, [&] { return stop.stop_requested(); })) {
          if (channel.send({})) flush_later.ring();
          if (is_cut_off(channel.descriptor(), timeout)) shutdown(channel.descriptor(), SHUT_RDWR);
        }
      }) {}

}  // namespace outspan::wire
