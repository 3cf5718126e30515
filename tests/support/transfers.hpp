#pragma once
#include "plan/cluster.hpp"
#include "window/transport.hpp"

namespace outspan::window {

inline std::span<std::byte> memory_of(Bytes& bytes) { return std::as_writable_bytes(std::span(bytes)); }

/// Gives the failure, if there is one.
using Outcome = std::future<std::optional<Failure>>;

inline Outcome start(Transport& transport, Transfer transfer) {
  const auto outcome = std::make_shared<std::promise<std::optional<Failure>>>();
  auto future = outcome->get_future();
  transport.start(std::move(transfer), [outcome](const auto& failure) { outcome->set_value(failure); });
  return future;
}

inline std::string message_of(Outcome outcome) { return outcome.get().value_or(Failure{}).message; }

/// Holds a transport's thread inside a completion, so that it answers nobody, for as long as this lives.
class Freeze {
public:
  explicit Freeze(Transport& transport) {
    const auto frozen = std::make_shared<std::promise<void>>();
    const auto is_frozen = frozen->get_future();
    transport.start({.window = {kController}}, [frozen, thawed = thaw_.get_future().share()](const auto&) {
      frozen->set_value();
      thawed.wait();
    });
    is_frozen.wait();
  }
  ~Freeze() { thaw_.set_value(); }

private:
  std::promise<void> thaw_;
};

}  // namespace outspan::window
