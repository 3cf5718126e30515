#pragma once
#include "compat/device_array.hpp"

/// Copies between an array and an address, a list or another array. An address, or an array of the same
/// order, gives and takes raw bytes. Otherwise elements are converted as they are counted, and none is
/// written if any does not fit.
namespace outspan::compat {

/// Both take (other[, count]). They return the array, or else a Store.
Value copy_from(const std::shared_ptr<DeviceArray>& array, const Arguments& arguments);
Value copy_to(const std::shared_ptr<DeviceArray>& array, const Arguments& arguments);

/// A new array with the numbers of argument `index`.
Value converted_copy(const SessionPtr& session, const ElementType& type, const Arguments& arguments,
                     std::size_t index);

}  // namespace outspan::compat
