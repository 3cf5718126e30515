#include "rewrite/printer.hpp"

#include <fmt/args.h>

#include <algorithm>

#include "base/error.hpp"
#include "rewrite/print_log.hpp"
#include "rewrite/rebase.hpp"

namespace outspan::rewrite {
namespace {

using namespace ptx;
using Kind = Input::Kind;

bool can_stop(const Knowledge& known) {
  const auto& [model, variant, is_pointer] = known;
  return model.uses(Op::Trap) || model.uses(Op::AssertFailed) || variant.guards() > 0;
}

class Printer {
public:
  Printer(Listing& listing, const Program& program, const Knowledge& known)
      : l_(listing),
        program_(program),
        known_(known),
        accesses_(listing, known),
        used_(program.used_values()),
        names_(program.values.size()) {}

  void print() {
    for (std::size_t i = 0; i < program_.blocks.size(); ++i) labels_.push_back(l_.add_label());
    for (const auto id : program_.values.ids()) {
      if (is_leaf(program_[id].op)) names_[id] = leaf(program_[id]);
      if (program_[id].op == Op::Phi && !is_alias(id)) names_[id] = l_.add_register(program_[id].bits);
    }
    for (const auto id : program_.blocks.ids()) block(id);
    accesses_.finish();
  }

private:
  bool is_carried(ValueId id) const {
    return program_[id].op == Op::Phi && program_.is_header(program_[id].block);
  }
  /// A phi that only leads a value out of its loop can share its register, unless the next trip overwrites
  /// that.
  bool is_alias(ValueId phi) const {
    return program_[phi].operands.size() == 1 && !is_carried(program_[phi].operands[0]);
  }

  /// Sets the phis of all successors ahead of the branch, which is harmless on the way not taken. All reads
  /// come before the writes that they could see. More moves than these keep the assembler from unrolling
  /// loops. Returns the register of the branch's condition.
  std::string leave(BlockId id) {
    const auto read = [&](ValueId value) {
      if (!is_carried(value)) return names_[value];
      auto copy = l_.add_register(program_[value].bits);
      l_.move(program_[value].bits, copy, names_[value]);
      return copy;
    };
    const auto& own = program_.blocks[id];
    std::vector<std::pair<ValueId, std::string>> moves;
    for (const auto target : own.successors) {
      if (target == kNoBlock) continue;
      const auto& next = program_.blocks[target];
      const auto edge = std::ranges::find(next.predecessors, id) - next.predecessors.begin();
      for (const auto phi : next.phis) {
        if (!is_alias(phi)) moves.emplace_back(phi, read(program_[phi].operands.at(edge)));
      }
    }
    auto condition = own.condition == kNoValue ? "" : read(own.condition);
    for (const auto& [phi, source] : moves) l_.move(program_[phi].bits, names_[phi], source);
    return condition;
  }

  void block(BlockId id) {
    const auto& own = program_.blocks[id];
    l_.put_label(labels_[id]);
    if (own.forbids_unrolling) l_.put(R"(.pragma "nounroll")");
    for (const auto phi : own.phis) {
      if (is_alias(phi)) names_[phi] = names_[program_[phi].operands[0]];
    }
    if (own.waits && can_stop(known_)) accesses_.stop_with_others();
    for (const auto value : own.body) names_[value] = operation(value);

    const auto condition = leave(id);
    const auto go = [&](BlockId target) { return target == kNoBlock ? "exit" : "bra " + labels_[target]; };
    auto last = own.successors.empty() ? kNoBlock : own.successors.back();
    if (own.condition != kNoValue) {
      const bool falls_if_true = own.successors[0] == successor(id);
      l_.put("@{}{} {}", falls_if_true ? "!" : "", condition, go(own.successors[falls_if_true ? 1 : 0]));
      if (falls_if_true) last = own.successors[0];
    }
    if (last != successor(id)) l_.put("{}", go(last));
  }

  std::string leaf(const Value& value) {
    if (value.op == Op::Special) return special(static_cast<Special>(value.immediate));
    if (value.op == Op::Parameter && value.immediate >= kSlicePointers)
      return l_.load({Kind::SlicePointer, static_cast<std::uint32_t>(value.immediate)});
    if (value.op == Op::Parameter) {
      return l_.compute(value.bits, fmt::format("ld.param.b{}", value.bits),
                        fmt::format("[{}+{}]", kArguments, value.immediate));
    }
    auto name = l_.add_register(value.bits);
    const auto number =
        value.op == Op::Constant ? value.immediate : space_base(static_cast<Space>(value.immediate));
    l_.move(value.bits, name, fmt::format("{:#x}", number));
    return name;
  }

  std::string special(Special which) {
    const std::uint32_t axis = raw(which) % 3;
    const auto read = [&](std::string_view name) {
      return l_.compute(32, "mov.u32", fmt::format("%{}.{}", name, "xyz"[axis]));
    };
    if (which <= Special::ThreadZ) return read("tid");
    if (which <= Special::BlockZ) {
      const auto own = read("ctaid");
      return l_.compute(32, "add.u32", own, l_.load({Kind::FirstBlock, axis}, 32));
    }
    if (which <= Special::BlockSizeZ) return read("ntid");
    if (which <= Special::GridSizeZ) return l_.load({Kind::GridSize, axis}, 32);
    if (which == Special::SharedOrigin) return l_.compute(32, "mov.u32", 0);
    if (which == Special::SharedStart) return l_.compute(32, "mov.u32", accesses_.start_of(Space::Shared));
    if (which == Special::Lane) return l_.compute(32, "mov.u32", "%laneid");
    if (which == Special::DynamicSharedBytes)
      return l_.compute(32, "sub.u32", l_.compute(32, "mov.u32", "%dynamic_smem_size"),
                        program_.shared_bytes);
    return l_.load({which == Special::FirstTrip ? Kind::FirstTrip : Kind::EndTrip});
  }

  /// Returns the register that holds the result, if there is one.
  std::string operation(ValueId id) {
    const auto& value = program_[id];
    if (value.op == Op::Result) return results_.at(value.operands[0]).at(value.immediate);
    if (is_pure(value.op) && value.op != Op::Native) return arithmetic(value);
    if (value.op == Op::Print) {
      const auto& operands = value.operands;
      return record_print(l_, accesses_, known_.model,
                          {static_cast<std::uint32_t>(value.immediate), names_[operands[0]],
                           names_[operands[1]], names_[operands[2]], used_[id]});
    }
    if (value.op == Op::Trap || value.op == Op::AssertFailed) {
      accesses_.stop(static_cast<std::uint32_t>(value.immediate),
                     value.operands.empty() ? "0" : names_[value.operands[0]]);
    } else {
      native(id);
    }
    return "";
  }

  void native(ValueId id) {
    const auto& value = program_[id];
    auto instruction = program_.natives[value.immediate];
    std::vector<std::string> sources;
    for (const auto operand : value.operands) sources.push_back(names_[operand]);
    if (!instruction.sites.empty()) {
      sources.back() =
          accesses_.translate(instruction, {sources.back(), program_[value.operands.back()].bits});
    }
    fmt::dynamic_format_arg_store<fmt::format_context> fields;
    for (const auto bits : instruction.result_bits)
      fields.push_back(results_[id].emplace_back(l_.add_register(bits)));
    for (const auto& source : sources) fields.push_back(source);
    l_.put("{} {}", instruction.spelling, fmt::vformat(instruction.operands, fields));
  }

  /// Only what native programs are left with. Their shifts are by constants, or of 32 bits.
  std::string arithmetic(const Value& value) {
    static const std::map<Op, std::string_view> spellings{
        {Op::Add, "add.s"},       {Op::Sub, "sub.s"},      {Op::Mul, "mul.lo.s"}, {Op::And, "and.b"},
        {Op::Or, "or.b"},         {Op::Xor, "xor.b"},      {Op::Shl, "shl.b"},    {Op::ShrU, "shr.u"},
        {Op::Equal, "setp.eq.u"}, {Op::LessU, "setp.lt.u"}};
    const auto& first = names_[value.operands.front()];
    const unsigned bits = program_[value.operands.front()].bits;
    if (value.op == Op::SignExtend || value.op == Op::ZeroExtend || value.op == Op::Truncate) {
      return l_.compute(
          value.bits,
          fmt::format("cvt.{0}{1}.{0}{2}", value.op == Op::SignExtend ? 's' : 'u', value.bits, bits), first);
    }
    const auto spelling = spellings.find(value.op);
    if (spelling == spellings.end())
      throw InternalError("An operation has no spelling for the GPU. Please report it.");
    const auto known = program_.constant(value.operands[1]);
    const auto second = known && bits > 1 ? fmt::format("{:#x}", *known) : names_[value.operands[1]];
    const auto stem = spelling->second;
    return l_.compute(
        value.bits,
        bits == 1 ? fmt::format("{}pred", stem.substr(0, stem.size() - 1)) : fmt::format("{}{}", stem, bits),
        first, second);
  }

  Listing& l_;
  const Program& program_;
  const Knowledge& known_;
  AccessPrinter accesses_;
  IdVector<BlockId, std::string> labels_;
  IdVector<ValueId, bool> used_;
  IdVector<ValueId, std::string> names_;
  std::map<ValueId, std::vector<std::string>> results_;
};

}  // namespace

void print_body(Listing& listing, const Program& program, const Knowledge& known) {
  Printer(listing, program, known).print();
}

}  // namespace outspan::rewrite
