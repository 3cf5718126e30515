#pragma once
#include "device/cpu/shapes.hpp"

namespace outspan::cpu {

/// Whether threads wait for one another at `value`. Asking which lanes are active is no meeting.
bool is_meeting(const ptx::Value& value);

/// Whether it is right to park the lanes that leave a path until the others have caught up with them.
///
/// A GPU schedules a warp's threads independently. That shows when both arms of a branch meet, each at an
/// instruction of its own, and when a lane waits for something that a parked lane would do.
bool can_run_in_lockstep(const ptx::Program& program, const Shapes& shapes);

}  // namespace outspan::cpu
