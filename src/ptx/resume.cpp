// Makes a loop that carries state run in spans.
#include <fmt/format.h>

#include <algorithm>
#include <functional>

#include "base/error.hpp"
#include "ptx/carry.hpp"
#include "ptx/editor.hpp"
#include "ptx/loops.hpp"
#include "ptx/passes.hpp"
#include "ptx/spans.hpp"

namespace outspan::ptx {
namespace {

constexpr unsigned kWordBytes = 4;

class Resumption {
public:
  /// `model` is `program` itself, unless that is native.
  Resumption(Program& program, Program& model, LoopId loop)
      : program_(program),
        model_(model),
        editor_(program),
        carry_(model, loop),
        loop_(program.loops[loop]),
        binding_(static_cast<std::uint32_t>(model.sites.size())) {}

  void run() {
    const auto effects = first_only_effects();
    const auto gates = find_gates();
    add_parameter();
    is_first_ = test_for_first_span(program_);
    for (auto& value : program_.values) {
      if (value.op == Op::Print && carry_.is_ahead[value.block]) value.operands[2] = is_first_;
    }
    carry_registers();
    for (const auto id : effects) keep_to_first_span(id);
    const auto end = carry_.keeps_shared || carry_.keeps_local ? carry_memory() : kNoBlock;
    for (const auto id : gates) {
      const auto rest = editor_.split(id, 0);
      editor_.branch(id, is_last(id), rest, end == kNoBlock ? editor_.add_block() : end);
    }
    rearrange(program_);
    simplify(program_);
  }

private:
  bool is_native() const { return &program_ != &model_; }

  std::vector<ValueId> first_only_effects() const {
    std::vector<ValueId> effects;
    for (const auto id : program_.values.ids()) {
      const auto& value = program_[id];
      const auto sites = value.op == Op::NativeEffect ? program_.natives[value.immediate].sites
                         : accesses_memory(value.op)  ? std::vector{value.site()}
                                                      : std::vector<SiteId>();
      if (!sites.empty() && carry_.is_first_only(model_, model_.sites[sites.front()])) effects.push_back(id);
    }
    return effects;
  }

  /// The blocks beyond the loop at which all spans but the last stop. Going on to where the threads have
  /// gathered again leaves the branches as well nested as they were.
  std::vector<BlockId> find_gates() const {
    std::vector<BlockId> gates;
    auto is_passed = carry_.is_ahead;
    for (const auto id : program_.blocks.ids()) {
      const auto& block = program_.blocks[id];
      if (loop_.contains(id)) is_passed[id] = true;
      if (is_passed[id] ||
          std::ranges::none_of(block.predecessors, [&](BlockId from) -> bool { return is_passed[from]; }))
        continue;
      const auto is_harmless = [&](ValueId value) { return is_pure(program_[value].op); };
      is_passed[id] = block.successors.size() == 1 && !program_.is_header(block.successors[0]) &&
                      std::ranges::all_of(block.body, is_harmless);
      if (!is_passed[id]) gates.push_back(id);
    }
    return gates;
  }

  void add_parameter() {
    const auto slot = state_parameter(model_);
    model_.parameters.push_back(slot);
    program_.parameters = model_.parameters;
    program_.parameter_bytes = model_.parameter_bytes = slot.offset + slot.bytes;
    if (carry_.keeps_local)
      program_.local_bytes = model_.local_bytes = round_up(model_.local_bytes, kWordBytes);
  }

  ValueId is_last(BlockId block) {
    return editor_.add(block, Op::Equal, 1,
                       {editor_.special(Special::EndTrip, 64), editor_.number(Piece::kEndless, 64)});
  }

  ValueId scaled(BlockId block, ValueId start, ValueId index, ValueId unit) {
    const unsigned bits = program_[start].bits;
    const auto product = editor_.add(
        block, Op::Mul, bits, {editor_.resized(block, index, bits), editor_.resized(block, unit, bits)});
    return editor_.add(block, Op::Add, bits, {start, product});
  }
  ValueId scaled(BlockId block, ValueId start, ValueId index, std::uint64_t unit) {
    return scaled(block, start, index, editor_.number(unit, 32));
  }

  ValueId shared_bytes(BlockId block) {
    return editor_.add(
        block, Op::Add, 32,
        {editor_.special(Special::DynamicSharedBytes), editor_.number(model_.shared_bytes, 32)});
  }

  ValueId product(BlockId block, ValueId a, ValueId b, unsigned bits) {
    return scaled(block, editor_.number(0, bits), a, b);
  }
  ValueId along(Special x, unsigned axis) { return editor_.special(static_cast<Special>(raw(x) + axis)); }

  /// Of the row along x that the thread or block is in.
  ValueId row_number(BlockId block, Special index, Special size) {
    return scaled(block, along(index, 1), along(index, 2), along(size, 1));
  }
  ValueId rows_of_threads(BlockId block) {
    return product(block, along(Special::BlockSizeX, 1), along(Special::BlockSizeX, 2), 32);
  }
  ValueId earlier_rows_of_blocks(BlockId block) {
    return product(block, row_number(block, Special::BlockX, Special::GridSizeX),
                   along(Special::GridSizeX, 0), 64);
  }

  /// Where the record of this block's thread `x`, `row` lies. Unless shared memory is kept it follows from
  /// the place along x in the grid alone, so the CPU device can still pack threads across the edges of
  /// blocks.
  ValueId record_of(BlockId block, ValueId x, ValueId row) {
    const auto width = along(Special::BlockSizeX, 0), own = along(Special::BlockX, 0),
               earlier = earlier_rows_of_blocks(block);
    const auto column =
        scaled(block, scaled(block, editor_.resized(block, x, 64), own, width), earlier, width);
    const auto thread = scaled(block, editor_.resized(block, row, 64), column, rows_of_threads(block));
    const auto state = editor_.leaf(Op::Parameter, model_.parameters.back().offset, 64);
    const auto record = scaled(block, state, thread, carry_.thread_bytes(model_));
    if (!carry_.keeps_shared) return record;
    const auto padded = editor_.add(block, Op::Add, 32, {shared_bytes(block), editor_.number(7, 32)});
    return scaled(block, record, scaled(block, earlier, own, 1),
                  editor_.add(block, Op::And, 32, {padded, editor_.number(~7U, 32)}));
  }
  ValueId own_record(BlockId block) {
    return record_of(block, along(Special::ThreadX, 0),
                     row_number(block, Special::ThreadX, Special::BlockSizeX));
  }

  ValueId add_native(BlockId block, NativeInstruction instruction, std::vector<ValueId> operands,
                     Op op = Op::NativeEffect) {
    const unsigned bits = instruction.result_bits.empty() ? 0 : instruction.result_bits.front();
    const auto id =
        editor_.add(block, {.op = op, .immediate = program_.natives.size(), .operands = std::move(operands)});
    program_.natives.push_back(std::move(instruction));
    return bits == 0 ? id : editor_.add(block, Op::Result, bits, {id});
  }

  /// Loads unless there is a `value`.
  ValueId access(BlockId block, Space space, unsigned bytes, ValueId address, ValueId value = kNoValue) {
    const bool loads = value == kNoValue;
    const auto site = model_.sites.add({.space = space,
                                        .parameter = static_cast<std::uint32_t>(model_.parameters.size() - 1),
                                        .bytes = bytes,
                                        .alignment = bytes,
                                        .reads = loads,
                                        .writes = !loads,
                                        .binding = binding_});
    if (!is_native()) {
      return editor_.add(block, {.op = loads ? Op::Load : Op::Store,
                                 .bits = loads ? bytes * 8 : 0,
                                 .immediate = raw(site),
                                 .operands = loads ? std::vector{address} : std::vector{address, value}});
    }
    const auto* name = space == Space::Argument ? "global" : space == Space::Shared ? "shared" : "local";
    const auto spelling = fmt::format("{}.{}.b{}", loads ? "ld" : "st", name, bytes * 8);
    return loads ? add_native(block, {spelling, "{0}, [{1}]", {bytes * 8}, {site}}, {address})
                 : add_native(block, {spelling, "[{1}], {0}", {}, {site}}, {value, address});
  }

  void barrier(BlockId block) {
    is_native() ? add_native(block, {"barrier.sync", "0"}, {}) : editor_.add(block, Op::Barrier, 0, {});
  }

  ValueId widened(BlockId block, ValueId id, unsigned bits) {
    return is_native() && program_[id].bits == 1
               ? add_native(block, {"selp.b32", "{0}, 1, 0, {1}", {bits}}, {id}, Op::Native)
               : editor_.resized(block, id, bits);
  }

  void carry_registers() {
    const auto exit = exits_of(program_, loop_).front();
    const auto after = program_.blocks[loop_.latch].successors[exit.stays_if ? 1 : 0];
    std::vector<ValueId> counters, carried(carry_.slots.size(), kNoValue);
    for (const auto phi : program_.blocks[loop_.header].phis) {
      const auto slot = std::ranges::find(carry_.slots, program_[phi].immediate, &Carry::Slot::source);
      if (slot != carry_.slots.end() && slot->bits == program_[phi].bits) {
        carried[slot - carry_.slots.begin()] = phi;
      } else if (step_of(program_, phi, loop_)) {
        counters.push_back(phi);
      } else {
        throw InternalError("A loop carries more for the GPU than for the analysis. Please report it.");
      }
    }
    confine_to_span(program_, loop_, counters);
    if (carried.empty()) return;

    const auto start = editor_.split(loop_.preheader, program_.blocks[loop_.preheader].body.size());
    const auto restore = editor_.add_block(), save = editor_.add_block();
    editor_.branch(loop_.preheader, is_first_, start, restore);
    editor_.jump(restore, start);
    const auto rest = editor_.split(after, 0);
    editor_.branch(after, is_last(after), rest, save);
    editor_.jump(save, rest);

    const auto from = own_record(restore), to = own_record(save);
    std::uint64_t offset = 0;
    for (std::size_t i = 0; i < carried.size(); offset += carry_.slots[i++].bytes()) {
      const auto phi = carried[i];
      if (phi == kNoValue) continue;
      const unsigned bits = carry_.slots[i].bits, bytes = carry_.slots[i].bytes();
      const auto address = [&](BlockId block, ValueId record) {
        return editor_.add(block, Op::Add, 64, {record, editor_.number(offset, 64)});
      };
      const auto loaded = access(restore, Space::Argument, bytes, address(restore, from));
      const auto restored = bits == 1 ? editor_.add(restore, Op::Equal, 1, {loaded, editor_.number(1, 32)})
                                      : editor_.resized(restore, loaded, bits);
      const auto first = editor_.add(start, Op::Phi, bits, {program_[phi].operands[0], restored});
      program_.values[phi].operands[0] = first;
      const auto last = editor_.add(after, Op::Phi, bits, {program_[phi].operands[1]});
      access(save, Space::Argument, bytes, address(save, to), widened(save, last, bytes * 8));
    }
  }

  void keep_to_first_span(ValueId id) {
    const auto head = program_[id].block;
    const auto& body = program_.blocks[head].body;
    const auto alone = editor_.split(head, std::ranges::find(body, id) - body.begin());
    const auto tail = editor_.split(alone, 1);
    editor_.branch(head, is_first_, alone, tail);
    editor_.jump(alone, tail);
  }

  /// Appends a loop over [first, end) to `block`, and returns the block that follows.
  BlockId for_each(BlockId block, ValueId first, ValueId end, ValueId step,
                   const std::function<void(BlockId, ValueId)>& work) {
    const auto preheader = editor_.add_block(), body = editor_.add_block(), exit = editor_.add_block();
    const auto after = editor_.add_block();
    editor_.branch(block, editor_.add(block, Op::LessU, 1, {first, end}), preheader, after);
    editor_.jump(preheader, body);
    const auto index = editor_.add(body, Op::Phi, 32, {});
    work(body, index);
    const auto next = editor_.add(body, Op::Add, 32, {index, step});
    program_.values[index].operands = {first, next};
    editor_.branch(body, editor_.add(body, Op::LessU, 1, {next, end}), body, exit);
    editor_.jump(exit, after);
    return after;
  }

  /// Appends the copying of local and shared memory to `block`, and returns the block that follows.
  BlockId copy_memory(BlockId block, bool saves) {
    const auto zero = editor_.number(0, 32), word = editor_.number(kWordBytes, 32);
    const auto copy = [&](BlockId body, Space space, ValueId offset, ValueId kept) {
      saves ? access(body, Space::Argument, kWordBytes, kept, access(body, space, kWordBytes, offset))
            : access(body, space, kWordBytes, offset, access(body, Space::Argument, kWordBytes, kept));
    };
    if (carry_.keeps_local) {
      const auto start =
          editor_.add(block, Op::Add, 64, {own_record(block), editor_.number(carry_.register_bytes(), 64)});
      block = for_each(block, zero, editor_.number(model_.local_bytes, 32), word,
                       [&](BlockId body, ValueId offset) {
                         copy(body, Space::Local, offset, scaled(body, start, offset, 1));
                       });
    }
    if (!carry_.keeps_shared) return block;
    if (saves) barrier(block);
    const auto width = along(Special::BlockSizeX, 0), start = record_of(block, width, zero);
    const auto thread = scaled(block, along(Special::ThreadX, 0),
                               row_number(block, Special::ThreadX, Special::BlockSizeX), width);
    const auto threads = product(block, width, rows_of_threads(block), 32);
    block = for_each(block, product(block, thread, word, 32), shared_bytes(block),
                     product(block, threads, word, 32), [&](BlockId body, ValueId offset) {
                       copy(body, Space::Shared, offset, scaled(body, start, offset, 1));
                     });
    if (!saves) barrier(block);
    return block;
  }

  /// Restores at the kernel's start. Returns the block that saves.
  BlockId carry_memory() {
    const auto rest = editor_.split(BlockId{}, 1), restore = editor_.add_block(), save = editor_.add_block();
    editor_.branch(BlockId{}, is_first_, rest, restore);
    editor_.jump(copy_memory(restore, false), rest);
    copy_memory(save, true);
    return save;
  }

  Program &program_, &model_;
  Editor editor_;
  Carry carry_;
  Loop loop_;
  std::uint32_t binding_;
  ValueId is_first_ = kNoValue;
};

}  // namespace

Program resumable(Program program, LoopId loop) {
  Resumption(program, program, loop).run();
  return program;
}

Program resumable(Program native, Program& model, LoopId loop) {
  Resumption(native, model, loop).run();
  return native;
}

}  // namespace outspan::ptx
