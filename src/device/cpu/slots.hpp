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

  SlotId add(IrType type);
  Ir read(SlotId id);
  void write(SlotId id, Ir value);
  void clear(SlotId id) { write(id, LLVMConstNull(slots_[id].type)); }

  void begin_loop();
  void end_loop();
  void suspend() { suspensions_.push_back(now_++); }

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
    Period used;
  };
  Ir touch(SlotId id);
  bool outlives_suspension(Period period) const;

  Builder& ir_;
  IdVector<SlotId, Slot> slots_;
  std::uint32_t now_ = 0;
  std::vector<std::uint32_t> open_loops_, suspensions_;
  std::vector<Period> loops_;
};

}  // namespace outspan::cpu
