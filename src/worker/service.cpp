#include "worker/service.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "wire/heartbeat.hpp"

namespace outspan::worker {
namespace {

using namespace std::chrono_literals;

wire::WorkerLimits in_force(const wire::WorkerLimits& asked, const wire::WorkerLimits& own) {
  wire::WorkerLimits limits{std::min(asked.device_bytes, own.device_bytes),
                            std::min(asked.host_bytes, own.host_bytes), asked.threads,
                            asked.device == DeviceKind::Auto ? own.device : asked.device, own.spill_dir};
  if (limits.threads == 0 || (own.threads != 0 && own.threads < limits.threads)) limits.threads = own.threads;
  if (limits.threads == 0) limits.threads = usable_cores();
  if (std::error_code absent;
      limits.spill_dir.empty() && std::filesystem::is_directory(asked.spill_dir, absent))
    limits.spill_dir = asked.spill_dir;
  return limits;
}

/// Returns only by throwing.
void take_orders(wire::Channel& channel, const Doorbell& doorbell, Executor& executor) {
  while (true) {
    while (const auto message = channel.receive()) {
      std::visit(Overloaded{[&](const Step& step) { executor.accept(step); },
                            [&](wire::PeerLost lost) { executor.lose(lost.worker); },
                            [&](wire::Renew) { executor.renew(); }},
                 wire::decode<wire::Order>(*message));
    }
    std::array wanted{channel.interest(), pollfd{doorbell.descriptor(), POLLIN, 0}};
    poll(wanted.data(), wanted.size(), -1);
    if (wanted[1].revents != 0) doorbell.reset();
  }
}

}  // namespace

void serve_context(wire::Channel& channel, Attachment attachment, const wire::WorkerLimits& limits,
                   const std::function<void()>& end) {
  const Doorbell doorbell;
  std::optional<Executor> executor;
  try {
    auto hello = wire::decode<wire::Hello>(channel.receive(wire::Clock::now() + 60s));
    const std::chrono::milliseconds timeout(hello.timeout_ms);
    wire::Welcome welcome{.pid = getpid(), .limits = hello.limits = in_force(hello.limits, limits)};
    try {
      if (limits.device != DeviceKind::Auto && limits.device != hello.limits.device)
        throw ArgumentError(
            "It was started with another --device. Leave `device` out, or start it without that flag.");
      executor.emplace(std::move(hello), std::move(attachment), [&](const wire::Report& report) {
        if (channel.send(wire::encode(report))) doorbell.ring();
      });
      for (const auto& device : executor->devices().all) welcome.devices.push_back(device->info());
      if (welcome.limits.host_bytes == kUnlimited)
        welcome.limits.host_bytes = default_host_bytes(1, bytes_in_host_pools(welcome.devices));
      welcome.notice = executor->devices().notice;
    } catch (const Error& error) {
      welcome.refusal = {error.kind(), error.what()};
    } catch (const std::exception& error) {
      welcome.refusal = {
          ErrorKind::Worker,
          fmt::format("It cannot start: {}. Lower `threads`, or raise its limits.", error.what())};
    }
    channel.send(wire::encode(welcome));
    const wire::Heartbeat heartbeat(channel, doorbell, timeout);
    if (executor) take_orders(channel, doorbell, *executor);
  } catch (const wire::ConnectionLost&) {  // NOLINT(bugprone-empty-catch): this is how a context ends
  } catch (const std::exception& error) {
    fmt::print(stderr, "outspan worker: {}\n", error.what());
  }
  end();
  std::abort();
}

void serve_parent() {
  for (const int descriptor : open_descriptors()) {
    if (descriptor > kInheritedMemory) close(descriptor);
  }
  // The socket alone would not tell: a fork of the controller may hold it open.
  std::thread([parent = getppid()] {
    while (getppid() == parent) std::this_thread::sleep_for(200ms);
    _exit(0);
  }).detach();
  wire::Channel channel{FileDescriptor(kInheritedSocket)};
  serve_context(channel, {window::SharedMemory(FileDescriptor(kInheritedMemory))}, {}, [] { _exit(0); });
}

}  // namespace outspan::worker
