#pragma once
#include <list>

#include "device/cpu/meetings.hpp"
#include "device/cpu/scratch.hpp"

namespace outspan::cpu {

/// The blocks that one thread has started of a kernel with meetings. A block that waits for another makes way
/// for it, as it would if both were on a GPU at once.
class ResidentBlocks {
public:
  ResidentBlocks(KernelFunction* function, const Schedule& schedule, const Invocation& invocation)
      : function_(function), schedule_(schedule), invocation_(invocation) {}

  /// How many more blocks to admit before the next `run`.
  std::size_t vacancies() const { return vacancies_; }
  bool is_empty() const { return blocks_.empty(); }
  /// `gang` is one block.
  void admit(const Gang& gang);
  /// Runs each block until it ends or keeps waiting. Returns the gang of a block that fails.
  std::optional<Gang> run();

private:
  struct Block {
    Gang gang;
    Meetings meetings;
    Scratch scratch;
  };
  enum class Outcome : std::uint8_t { Ended, Waits, Failed };
  Outcome take_turn(Block& block) const;

  KernelFunction* function_;
  const Schedule& schedule_;
  const Invocation& invocation_;
  std::list<Block> blocks_;
  std::vector<Scratch> spare_;
  std::size_t vacancies_ = 1;
};

}  // namespace outspan::cpu
