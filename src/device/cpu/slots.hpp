#pragma once
#include "base/ids.hpp"
#include "device/cpu/builder.hpp"

namespace outspan::cpu {

enum class SlotId : std::uint32_t {};

/// The variables of one group of threads. Those that live across a suspension end up in the group's frame,
/// and the others in registers. Reads, writes, loops and suspensions must be announced in program order.
class Slots {
public:
  explicit Slots(Builder& ir) : ir_(ir) {}

  /// `is_common` if all groups hold one value in it at the end of a phase.
  SlotId add(IrType type, bool is_common = false);
  Ir read(SlotId id);
  void write(SlotId id, Ir value);
  void clear(SlotId id) { write(id, LLVMConstNull(slots_[id].type)); }

  void begin_loop();
  void end_loop();
  void suspend(bool ends_phase) { (ends_phase ? phase_ends_ : suspensions_).push_back(now_++); }

  /// The types and addresses of the common slots that must last from phase to phase, and through no other
  /// suspension. The caller keeps them.
  std::vector<std::pair<IrType, Ir>> take_common();
  /// Moves the slots that need it into `frame`, from offset `used` on, and returns the frame's size.
  /// Call where a group starts or resumes: their addresses are computed there, and the other slots emptied.
  std::uint32_t place(Ir frame, std::uint32_t used);

private:
  struct Period {
    std::uint32_t first = ~0U, last = 0;
  };
  struct Slot {
    IrType type;
    Ir address;
    bool is_common;
    Period used;
  };
  Ir touch(SlotId id);
  bool outlives(Period period, const std::vector<std::uint32_t>& times) const;

  Builder& ir_;
  IdVector<SlotId, Slot> slots_;
  std::uint32_t now_ = 0;
  std::vector<std::uint32_t> open_loops_, suspensions_, phase_ends_;
  std::vector<Period> loops_;
};

}  // namespace outspan::cpu
