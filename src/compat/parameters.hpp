#pragma once
#include "compat/device_array.hpp"
#include "compat/numbers.hpp"

/// Checks the arguments of a kernel or a host function against its signature. All throw ArgumentError.
namespace outspan::compat {

void require_all(const Arguments& arguments, const Signature& signature);

/// A contiguous array whose type the declaration allows.
std::shared_ptr<DeviceArray> array_for(const DeclaredParameter& parameter, const Arguments& arguments,
                                       std::size_t index);
Cell number_for(const DeclaredParameter& parameter, const Arguments& arguments, std::size_t index);

}  // namespace outspan::compat
