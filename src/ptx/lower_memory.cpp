// Loads, stores, atomics and address conversions.
#include <algorithm>
#include <set>

#include "ptx/lowering.hpp"

namespace outspan::ptx {
namespace {

/// Global addresses are generic addresses, whose origin trace_origins finds.
Space named_space(std::string_view name) {
  if (name == "shared" || name == "shared::cta") return Space::Shared;
  if (name == "local") return Space::Local;
  if (name == "const") return Space::Constant;
  return name == "param" || name == "param::entry" || name == "param::func" ? Space::Parameter
                                                                            : Space::Unknown;
}

Space instruction_space(const Lowering& l) {
  for (const auto& modifier : l.instruction().modifiers) {
    if (const auto space = named_space(modifier); space != Space::Unknown) return space;
  }
  return Space::Unknown;
}

/// Spaces, orders, scopes, caching and operations.
bool is_known_modifier(std::string_view name) {
  static const std::set<std::string_view> known{
      "global", "weak", "volatile", "mmio", "relaxed", "acquire", "release", "acq_rel", "cta", "gpu",
      "sys",    "ca",   "cg",       "cs",   "lu",      "cv",      "wb",      "wt",      "nc",  "noftz",
      "add",    "min",  "max",      "and",  "or",      "xor",     "exch",    "inc",     "dec", "cas"};
  return known.contains(name) || name.starts_with("L1::") || name.starts_with("L2::") || scalar_type(name) ||
         named_space(name) != Space::Unknown;
}

Site site_for(Lowering& l, const Operand& address, std::size_t elements) {
  auto space = instruction_space(l);
  if (space == Space::Unknown) space = named_space(l.space_of(address));
  const bool reads_bank = space == Space::Constant && !l.program().bank_parameters.empty();
  const auto vector = "v" + std::to_string(elements);
  for (const auto& modifier : l.instruction().modifiers) {
    if (modifier != vector && !is_known_modifier(modifier)) l.unsupported();
  }
  if (l.type().bits < 8 || (elements != 1 && !l.has(vector))) l.unsupported();
  return {.space = reads_bank ? Space::Unknown : space,
          .bytes = l.type().bits / 8,
          .alignment = static_cast<std::uint32_t>(elements * l.type().bits / 8),
          .is_volatile = l.has("volatile") || l.has("relaxed") || l.has("acquire") || l.has("release") ||
                         l.has("cv") || l.has("mmio"),
          .reads_bank = reads_bank};
}

std::vector<Operand> elements(const Operand& operand) {
  return operand.kind == Operand::Kind::List ? operand.items : std::vector{operand};
}

void load(Lowering& l) {
  const auto& from = l.operand(1);
  const auto targets = elements(l.operand(0));
  auto site = site_for(l, from, targets.size());
  site.reads = true;
  const bool in_parameters = site.space == Space::Parameter;
  const auto* passed = in_parameters ? l.call_parameter(from.name) : nullptr;
  const auto start = in_parameters ? l.kernel_parameter_offset(from.name) : std::nullopt;
  const auto address = passed != nullptr || start ? Term{} : l.address(from, site.space);
  // A compiler may widen a load beyond what the source reads, and even beyond the array.
  std::size_t first = 0, end = targets.size();
  while (first + 1 < end && !l.is_needed(targets[end - 1])) --end;
  while (first + 1 < end && !l.is_needed(targets[first])) ++first;
  for (auto index = first; index < end; ++index) {
    const auto offset = site.lead = static_cast<std::uint32_t>(index * site.bytes);
    Term value;
    if (passed != nullptr) {
      value = load_call_parameter(l, *passed, from.value + offset, site.bytes);
    } else if (start) {
      const std::uint64_t at = *start + from.value + offset, size = l.program().parameter_bytes;
      if (at > size || at + site.bytes > size) l.unsupported("bytes beyond the parameters");
      value = l.emit(Op::Parameter, site.bytes * 8, {}, at);
    } else {
      value = l.access(site, {address + offset});
    }
    l.write(targets[index], value, l.type().is_signed());
  }
  if (l.has("acquire")) l.emit(Op::Fence, 0, {});
}

void store(Lowering& l) {
  const auto& to = l.operand(0);
  const auto sources = elements(l.operand(1));
  auto site = site_for(l, to, sources.size());
  site.writes = true;
  auto* passed = site.space == Space::Parameter ? l.call_parameter(to.name) : nullptr;
  const auto address = passed != nullptr ? Term{} : l.address(to, site.space);
  if (l.has("release")) l.emit(Op::Fence, 0, {});
  for (const auto& source : sources) {
    const auto value = l.read(source, l.type());
    if (passed != nullptr) {
      store_call_parameter(l, *passed, to.value + site.lead, value);
    } else {
      l.access(site, {address + site.lead, value});
    }
    site.lead += site.bytes;
  }
}

AtomicOp atomic_operation(const Lowering& l) {
  const auto type = l.type();
  if (const auto name = l.type_name(); name.find("f16") != std::string_view::npos) {
    const bool is_half = name.starts_with('f');
    if (l.has("add")) return is_half ? AtomicOp::HalfAdd : AtomicOp::BfloatAdd;
    if (l.has("min")) return is_half ? AtomicOp::HalfMin : AtomicOp::BfloatMin;
    if (l.has("max")) return is_half ? AtomicOp::HalfMax : AtomicOp::BfloatMax;
  }
  if (l.has("add")) return type.is_float() ? AtomicOp::FAdd : AtomicOp::Add;
  if (type.is_float()) l.unsupported();
  if (l.has("min")) return type.is_signed() ? AtomicOp::MinS : AtomicOp::MinU;
  if (l.has("max")) return type.is_signed() ? AtomicOp::MaxS : AtomicOp::MaxU;
  static const std::map<std::string_view, AtomicOp> others{
      {"and", AtomicOp::And},        {"or", AtomicOp::Or},         {"xor", AtomicOp::Xor},
      {"exch", AtomicOp::Exchange},  {"inc", AtomicOp::Increment}, {"dec", AtomicOp::Decrement},
      {"cas", AtomicOp::CompareSwap}};
  for (const auto& [name, operation] : others) {
    if (l.has(name)) return operation;
  }
  l.unsupported();
}

/// Each element of a vector is atomic on its own.
void atomic(Lowering& l) {
  const std::size_t at = l.instruction().opcode == "atom" ? 1 : 0;
  const auto sources = elements(l.operand(at + 1));
  auto site = site_for(l, l.operand(at), sources.size());
  site.reads = site.writes = true;
  site.is_volatile = false;
  site.atomic = atomic_operation(l);
  const auto address = l.address(l.operand(at), site.space);
  if (l.has("release") || l.has("acq_rel")) l.emit(Op::Fence, 0, {});
  std::vector<Term> olds;
  for (const auto& source : sources) {
    const auto place = address + site.lead, value = l.read(source, l.type());
    olds.push_back(site.atomic == AtomicOp::CompareSwap ? l.access(site, {place, value, l.source(at + 2)})
                                                        : l.access(site, {place, value}));
    site.lead += site.bytes;
  }
  if (l.has("acquire") || l.has("acq_rel")) l.emit(Op::Fence, 0, {});
  if (at == 0) return;
  const auto targets = elements(l.operand(0));
  if (targets.size() != olds.size()) l.unsupported();
  for (std::size_t i = 0; i < olds.size(); ++i) l.write(targets[i], olds[i]);
}

void convert_address(Lowering& l) {
  const auto space = instruction_space(l);
  const auto address = l.source(1);
  if (space != Space::Shared && space != Space::Local) {
    l.result(address);
  } else if (l.has("to")) {
    l.result(address - space_base(space));
  } else {
    l.result(l.emit(Op::SpaceBase, 64, {}, raw(space)) + address.resized(64));
  }
}

void test_space(Lowering& l) {
  const auto address = l.source(1, {'u', 64});
  const auto in = [&](Space space) { return (address - space_base(space)).below(std::uint64_t{1} << 32); };
  l.allow_only({"global", "shared", "shared::cta", "local", "param", "param::entry"});
  // A GPU keeps the kernel's parameters within global memory's window.
  l.result(l.has("global") ? ~(in(Space::Shared) | in(Space::Local)) : in(instruction_space(l)));
}

/// Those about other grids mean nothing, as launches that depend on one another never overlap.
constexpr std::array<std::string_view, 7> kHints{"prefetch",       "prefetchu", "applypriority", "discard",
                                                 "griddepcontrol", "pmevent",   "setmaxnreg"};

}  // namespace

bool is_hint(std::string_view opcode) { return std::ranges::find(kHints, opcode) != kHints.end(); }

void add_memory_instructions(Lowering::Table& table) {
  table["ld"] = table["ldu"] = load;
  table["st"] = store;
  table["atom"] = table["red"] = atomic;
  table["cvta"] = convert_address;
  table["isspacep"] = test_space;
  table["membar"] = table["fence"] = [](Lowering& l) { l.emit(Op::Fence, 0, {}); };
  table["createpolicy"] = [](Lowering& l) { l.result(l.constant(0, 64)); };
  for (const auto opcode : kHints) table[opcode] = [](Lowering&) {};
}

}  // namespace outspan::ptx
