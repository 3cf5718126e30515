#pragma once
#include "compat/settings.hpp"
#include "controller/array.hpp"

namespace outspan::compat {

/// The memory behind a DeviceArray and its rows.
struct Allocation {
  explicit Allocation(Array elements) : array(std::move(elements)) {}

  Array array;  ///< One-dimensional, in the order of memory.
  std::atomic<bool> is_freed = false;
  /// Once the program has its address, it may use the memory whenever it has waited for the launches, as with
  /// managed memory. So each such wait brings the bytes home again.
  std::atomic<bool> is_exposed = false, is_away = false;

  /// Throws what has spoilt the array.
  std::byte* bring_home();
};

/// One language at work: its settings and its context.
class Session {
public:
  Session(Settings settings, std::shared_ptr<Context> context)
      : settings_(std::move(settings)), context_(std::move(context)) {}

  const Settings& settings() const { return settings_; }
  const std::shared_ptr<Context>& context() const { return context_; }

  /// Returns its address.
  std::byte* expose(const std::shared_ptr<Allocation>& allocation);
  /// Waits for all launches, and throws the earliest failure that the program has not seen.
  void synchronize();
  /// Only brings the exposed arrays up to date, before an address is used that may be in one.
  void bring_exposed_home();
  /// Writes the reports even if it then throws a launch's failure.
  void close();

private:
  Settings settings_;
  std::shared_ptr<Context> context_;
  std::mutex mutex_;
  std::vector<std::weak_ptr<Allocation>> exposed_;
  std::atomic<bool> is_closed_ = false;
};

using SessionPtr = std::shared_ptr<Session>;

}  // namespace outspan::compat
