#pragma once
#include <cstdint>
#include <functional>
#include <optional>
#include <stdexcept>
#include <string>

namespace outspan {

/// The values are those of `outspan_status` in the C API.
enum class ErrorKind : std::uint8_t {
  Compile = 1,
  Argument,
  Kernel,
  Capacity,
  Worker,
  Index,
  Interrupted,
  Internal,
};

/// A failure as a value, to be kept or sent to another process.
struct Failure {
  ErrorKind kind = ErrorKind::Internal;
  std::string message;
};

/// Hears how some work ended; nothing means success.
using Completion = std::function<void(std::optional<Failure>)>;

/// Every message names the cause and the cure.
class Error : public std::runtime_error {
public:
  explicit Error(const Failure& failure) : std::runtime_error(failure.message), kind_(failure.kind) {}
  ErrorKind kind() const { return kind_; }

private:
  ErrorKind kind_;
};

template <ErrorKind Kind>
struct ErrorOf : Error {
  explicit ErrorOf(const std::string& message) : Error({Kind, message}) {}
};

using CompileError = ErrorOf<ErrorKind::Compile>;
using ArgumentError = ErrorOf<ErrorKind::Argument>;
using CapacityError = ErrorOf<ErrorKind::Capacity>;
using WorkerError = ErrorOf<ErrorKind::Worker>;
using IndexError = ErrorOf<ErrorKind::Index>;
using Interrupted = ErrorOf<ErrorKind::Interrupted>;
using InternalError = ErrorOf<ErrorKind::Internal>;

/// Describes the exception being handled. Call only inside a catch block.
Failure current_failure();

}  // namespace outspan
