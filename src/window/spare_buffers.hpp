#pragma once
#include "base/launch.hpp"

/// A few large buffers are kept for the whole process, since fresh pages cost more than packing them. Safe to
/// use from any thread.
namespace outspan::window {

/// It may hold anything.
Bytes take_buffer(std::size_t bytes);
void give_back(Bytes buffer);

}  // namespace outspan::window
