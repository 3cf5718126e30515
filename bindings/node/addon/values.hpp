#pragma once
#include <outspan/polyglot.h>

#include <deque>
#include <span>

#include "calls.hpp"

/// The values of outspan/polyglot.h as JavaScript's own.
namespace binding {

/// An integer is a number where that holds it safely, and otherwise a BigInt. An object is a handle.
napi_value to_js(napi_env env, const outspan_value& value);

/// A number or a BigInt.
outspan_value number_of(napi_env env, napi_value number);
/// The memory of a Uint8Array.
std::span<std::byte> bytes_of(napi_env env, napi_value bytes);

/// Converts arguments, and keeps what they point to.
class Lender {
public:
  explicit Lender(napi_env env) : env_(env) {}
  outspan_value lend(napi_value value);

private:
  napi_env env_;
  std::deque<std::string> texts_;
  std::deque<std::vector<outspan_value>> lists_;
};

}  // namespace binding
