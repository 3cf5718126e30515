#include "launcher/orders.hpp"

#include <fmt/format.h>

#include "base/error.hpp"

namespace outspan::launcher {

Message Introduction::message() const {
  Message message{Message::Kind::Hello, {OUTSPAN_VERSION, public_key, machine.identity}};
  for (const auto& [interface, host, network] : machine.addresses)
    message.fields.insert(message.fields.end(), {interface, host, network});
  return message;
}

Introduction Introduction::of(const std::string& node, const Message& message) {
  if (message.field(0) != OUTSPAN_VERSION) {
    throw WorkerError(fmt::format("{} runs Outspan {}, but this is {}. Install one version on all machines.",
                                  node, message.field(0), OUTSPAN_VERSION));
  }
  Introduction introduction{message.field(1), {message.field(2)}};
  for (std::size_t i = 3; i < message.fields.size(); i += 3)
    introduction.machine.addresses.push_back({message.field(i), message.field(i + 1), message.field(i + 2)});
  return introduction;
}

Message WorkerOrder::message() const {
  using std::to_string;
  Message message{Message::Kind::Serve,
                  {sealed_token, host, to_string(share.index), to_string(share.workers),
                   share.has_command ? "1" : "0", to_string(share.cpus), to_string(share.memory_bytes)}};
  for (const auto& [name, value] : settings) message.fields.insert(message.fields.end(), {name, value});
  return message;
}

WorkerOrder WorkerOrder::of(const Message& message) {
  const auto count = [&](std::size_t index) { return static_cast<unsigned>(message.number(index)); };
  WorkerOrder order{message.field(0),
                    message.field(1),
                    {count(2), std::max(count(3), 1U), count(4) != 0, count(5), message.number(6)}};
  for (std::size_t i = 7; i < message.fields.size(); i += 2)
    order.settings[message.field(i)] = message.field(i + 1);
  return order;
}

}  // namespace outspan::launcher
