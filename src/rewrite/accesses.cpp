#include "rewrite/accesses.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <span>

#include "rewrite/rebase.hpp"

namespace outspan::rewrite {
namespace {

using ptx::Space;
using Kind = Input::Kind;

/// What the constant bank holds. Larger constants are read from global memory.
constexpr std::uint64_t kBankBytes = 64 << 10;
/// A vector may reach beyond the last byte that is used of it.
constexpr std::uint64_t kWidestAccess = 32;

std::string state_space(Space space) {
  if (space == Space::Shared || space == Space::Local) return space == Space::Shared ? "shared" : "local";
  return space == Space::Parameter ? "param" : "global";
}

std::string initialiser(std::span<const std::uint8_t> bytes) {
  while (!bytes.empty() && bytes.back() == 0) bytes = bytes.first(bytes.size() - 1);
  return bytes.empty() ? "" : fmt::format(" = {{{}}}", fmt::join(bytes, ","));
}

/// Makes a load of constants go through the read-only cache instead.
void leave_bank(ptx::NativeInstruction& instruction) {
  // Of its modifiers only the vector and the type, which come last, still apply.
  auto& spelling = instruction.spelling;
  const auto type = spelling.rfind('.'), before = spelling.rfind('.', type - 1);
  const bool is_vector = spelling[before + 1] == 'v' && type == before + 3;
  spelling = "ld.global.nc" + spelling.substr(is_vector ? before : type);
}

bool takes_address_of(const ptx::Program& program, Space space) {
  return std::ranges::any_of(program.values, [&](const ptx::Value& value) {
    return value.op == ptx::Op::SpaceBase && value.immediate == raw(space);
  });
}

}  // namespace

/// Each space is one variable with the model's layout, so that the offsets that were proven are those in use.
std::string AccessPrinter::start_of(Space space, bool is_in_bank) {
  if (space == Space::Parameter) return std::string(kArguments);
  const auto& model = known_.model;
  const auto kind = is_in_bank ? "const" : state_space(space);
  auto name = fmt::format("outspan_{}", kind);
  listing_.declare(name, space == Space::Local, [&] {
    const auto head = fmt::format(".{} .align {} .b8 {}", kind, model.alignment, name);
    if (space == Space::Shared) return ".extern " + head + "[]";
    return fmt::format("{}[{}]{}", head,
                       round_up(std::max<std::uint64_t>(model.size_of(space, 0), 1), kWidestAccess),
                       space == Space::Constant ? initialiser(model.constants) : "");
  });
  return name;
}

std::string AccessPrinter::logical_start(Space space, std::uint32_t parameter) {
  if (space != Space::Argument) return std::to_string(space_base(space));
  return listing_.compute(64, "ld.param.u64",
                          fmt::format("[{}+{}]", kArguments, known_.model.parameters[parameter].offset));
}

std::string AccessPrinter::size_of(Space space, std::uint32_t parameter, unsigned bits) {
  auto& l = listing_;
  if (space == Space::Argument) return l.load({Kind::ViewBytes, parameter});
  if (space != Space::Shared)
    return l.compute(bits, fmt::format("mov.u{}", bits), known_.model.size_of(space, 0));
  const auto size = l.compute(32, "mov.u32", "%dynamic_smem_size");
  return bits == 64 ? l.compute(64, "cvt.u64.u32", size) : size;
}

/// The limit is the same for all threads, so a check costs them one comparison.
std::string AccessPrinter::is_inside(Space space, std::uint32_t parameter, const Number& offset,
                                     std::uint64_t bytes) {
  auto& l = listing_;
  const auto typed = [&](std::string_view opcode) { return fmt::format("{}.u{}", opcode, offset.bits); };
  const auto size = size_of(space, parameter, offset.bits);
  const auto limit =
      l.compute(offset.bits, typed("sub"), l.compute(offset.bits, typed("max"), size, bytes - 1), bytes - 1);
  return l.compute(1, typed("setp.lt"), offset.name, limit);
}

/// The address of `offset`, in the state space that the instruction names or else as a generic one.
std::string AccessPrinter::in_space(Space space, const Number& offset, ptx::NativeInstruction& instruction) {
  auto& l = listing_;
  if (instruction.names("const") && known_.model.constants.size() > kBankBytes) leave_bank(instruction);
  const bool is_in_bank = instruction.names("const");
  const auto start = start_of(space, is_in_bank);
  if (space == Space::Shared && instruction.names("shared"))
    return l.compute(32, "add.u32", l.compute(32, "mov.u32", start), offset.name);
  const auto wide = offset.bits == 64 ? offset.name : l.compute(64, "cvt.u64.u32", offset.name);
  auto address = l.compute(64, "add.u64", l.compute(64, "mov.u64", start), wide);
  if (is_in_bank || instruction.names(state_space(space))) return address;
  return l.compute(64, fmt::format("cvta.{}.u64", state_space(space)), address);
}

std::string AccessPrinter::generic_address(Space space, std::uint32_t parameter, const Number& offset) {
  if (space == Space::Argument)
    return listing_.compute(64, "add.u64", listing_.load({Kind::ViewPointer, parameter}), offset.name);
  ptx::NativeInstruction generic;
  return in_space(space, offset, generic);
}

AccessPrinter::Stretch AccessPrinter::rest_from(const std::string& logical,
                                                const std::vector<std::uint32_t>& parameters,
                                                bool includes_constants) {
  auto& l = listing_;
  Stretch found{l.compute(64, "mov.u64", 0), l.compute(64, "mov.u64", 0)};
  const auto consider = [&](Space space, std::uint32_t parameter) {
    const Number offset{l.compute(64, "sub.u64", logical, logical_start(space, parameter))};
    const auto size = size_of(space, parameter, 64);
    const auto is_there = l.compute(1, "setp.lt.u64", offset.name, size);
    // Views of one array may overlap.
    const auto rest = l.compute(64, "selp.u64", l.compute(64, "sub.u64", size, offset.name), 0, is_there);
    found.start = l.compute(64, "selp.u64", generic_address(space, parameter, offset), found.start,
                            l.compute(1, "setp.gt.u64", rest, found.bytes));
    found.bytes = l.compute(64, "max.u64", rest, found.bytes);
  };
  for (const auto parameter : parameters) consider(Space::Argument, parameter);
  if (includes_constants && !known_.model.constants.empty()) consider(Space::Constant, 0);
  consider(Space::Shared, 0);
  if (known_.model.local_bytes > 0) consider(Space::Local, 0);
  if (takes_address_of(known_.model, Space::Parameter)) consider(Space::Parameter, 0);
  return found;
}

/// The generic address for a logical one of unknown origin; 0 if it lies in nothing that the site may touch.
std::string AccessPrinter::search(const ptx::Site& site, const std::string& logical, std::uint64_t bytes,
                                  bool is_global) {
  auto& l = listing_;
  auto found = l.compute(64, "mov.u64", 0);
  const auto consider = [&](Space space, std::uint32_t parameter) {
    const Number offset{l.compute(64, "sub.u64", logical, logical_start(space, parameter))};
    const auto address = generic_address(space, parameter, offset);
    found = l.compute(64, "selp.u64", address, found, is_inside(space, parameter, offset, bytes));
  };
  for (std::uint32_t parameter = 0; parameter < known_.is_pointer.size(); ++parameter) {
    const bool is_in_reach =
        !site.reads_bank || std::ranges::count(known_.model.bank_parameters, parameter) > 0;
    if (known_.is_pointer[parameter] && is_in_reach) consider(Space::Argument, parameter);
  }
  if (!site.writes && !known_.model.constants.empty()) consider(Space::Constant, 0);
  if (is_global) return found;
  consider(Space::Shared, 0);
  if (!site.is_atomic() && known_.model.local_bytes > 0) consider(Space::Local, 0);
  if (!site.writes && takes_address_of(known_.model, Space::Parameter)) consider(Space::Parameter, 0);
  return found;
}

/// Returns the label of cold code that finds the element at fault, as the CPU device would, and stops.
std::string AccessPrinter::explain_later(const ptx::NativeInstruction& instruction, const Number& address) {
  auto& l = listing_;
  const auto& sites = instruction.sites;
  const bool is_global = instruction.names("global");
  auto label = l.add_label();
  l.set_cold(true);
  l.put_label(label);
  const auto& first = known_.model.sites[sites.front()];
  const bool is_offset = first.space != Space::Unknown;
  const auto start = address.bits == 64 ? address.name : l.compute(64, "cvt.u64.u32", address.name);
  const auto origin =
      is_offset && first.space > Space::Local ? logical_start(first.space, first.parameter) : "0";
  const bool is_in_bounds = takes_device_address(instruction, known_.model, known_.variant);
  for (const auto id : is_in_bounds ? std::vector<ptx::SiteId>() : sites) {
    const auto& site = known_.model.sites[id];
    const Number element{l.compute(64, "add.u64", start, site.lead - first.lead)};
    const auto next = l.add_label();
    if (!is_offset) {
      l.put("@{} bra {}", l.compute(1, "setp.ne.u64", search(site, element.name, site.bytes, is_global), 0),
            next);
    } else if (!site.is_atomic() || site.space != Space::Local) {
      l.put("@{} bra {}", is_inside(site.space, site.parameter, element, site.bytes), next);
    }
    stop(raw(site.value), l.compute(64, "add.u64", element.name, origin));
    l.put_label(next);
  }
  stop(raw(first.value) | FaultRecord::kMisaligned, "0");
  l.set_cold(false);
  return label;
}

/// `address` is where the bytes would lie if the slice left nothing out.
std::string AccessPrinter::packed(const std::string& address, std::uint32_t slice) {
  auto& l = listing_;
  const auto distance = l.compute(64, "sub.u64", address, l.load({Kind::SliceOrigin, slice}));
  const auto row = l.compute(64, "mul.hi.u64", distance, l.load({Kind::SliceReciprocal, slice}));
  return l.compute(64, "sub.u64", address, l.compute(64, "mul.lo.u64", row, l.load({Kind::SliceGap, slice})));
}

std::string AccessPrinter::translate(ptx::NativeInstruction& instruction, const Number& address) {
  auto& l = listing_;
  const auto& sites = instruction.sites;
  const auto& site = known_.model.sites[sites.front()];
  const auto bytes = sites.size() * site.bytes;
  const auto access = known_.variant.access_of(sites);
  // A __constant__ variable that is an array lies in global memory, and no kernel writes it.
  if (site.may_touch_arrays() && instruction.names("const")) leave_bank(instruction);
  const bool is_global = instruction.names("global");
  std::string result, is_sound;
  if (site.space == Space::Unknown) {
    result = search(site, address.name, bytes, is_global);
    is_sound = l.compute(1, "setp.ne.u64", result, 0);
  } else if (site.space == Space::Argument) {
    result = access.checks_bounds
                 ? l.compute(64, "add.u64", l.load({Kind::SlicePointer, access.slice}), address.name)
                 : address.name;
    if (access.is_packed) result = packed(result, access.slice);
    if (!is_global) result = l.compute(64, "cvta.global.u64", result);
  } else {
    result = takes_device_address(instruction, known_.model, known_.variant)
                 ? address.name
                 : in_space(site.space, address, instruction);
  }
  if (site.is_atomic() && site.space == Space::Local) {  // A GPU has no such instruction.
    is_sound = l.compute(1, "mov.pred", 0);
  } else if (site.space != Space::Unknown && access.checks_bounds) {
    is_sound = is_inside(site.space, site.parameter, address, bytes);
  }
  if (site.alignment > 1 && (access.checks_alignment || site.space == Space::Unknown)) {
    // A view may start anywhere, but its bytes are as aligned on the device as in their array.
    const Number checked = site.space == Space::Argument ? Number{result} : address;
    const auto low_bits =
        l.compute(checked.bits, fmt::format("and.b{}", checked.bits), checked.name, site.alignment - 1);
    const auto is_aligned = l.compute(1, fmt::format("setp.eq.u{}", checked.bits), low_bits, site.lead);
    is_sound = is_sound.empty() ? is_aligned : l.compute(1, "and.pred", is_sound, is_aligned);
  }
  if (!is_sound.empty()) l.put("@!{} bra {}", is_sound, explain_later(instruction, address));
  return result;
}

void AccessPrinter::stop(std::uint32_t code, std::string_view address) {
  if (fault_label_.empty()) {
    fault_label_ = listing_.add_label();
    fault_code_ = listing_.add_register(32);
    fault_address_ = listing_.add_register(64);
  }
  listing_.move(32, fault_code_, std::to_string(code | FaultRecord::kHappened));
  listing_.move(64, fault_address_, address);
  listing_.put("bra {}", fault_label_);
}

void AccessPrinter::stop_with_others() {
  auto& l = listing_;
  const auto claim = l.compute(64, "ld.volatile.global.u64", "[" + l.load({Kind::Claim}) + "]");
  l.put("@{} exit", l.compute(1, "setp.eq.u64", claim, l.load({Kind::Serial})));
}

/// The record lies in host memory, which is slow to reach, so the threads settle in device memory who writes
/// it.
void AccessPrinter::finish() {
  if (fault_label_.empty()) return;
  auto& l = listing_;
  l.set_cold(true);
  l.put_label(fault_label_);
  stop_with_others();
  const auto serial = l.load({Kind::Serial});
  const auto earlier = l.compute(64, "atom.global.exch.b64", "[" + l.load({Kind::Claim}) + "]", serial);
  l.put("@{} exit", l.compute(1, "setp.eq.u64", earlier, serial));
  const auto record = l.load({Kind::Record});
  l.put("st.global.u32 [{}+{}], {}", record, offsetof(FaultRecord, code), fault_code_);
  for (std::uint32_t axis = 0; axis < 3; ++axis) {
    const auto own = l.compute(32, "mov.u32", fmt::format("%ctaid.{}", "xyz"[axis]));
    l.put("st.global.u32 [{}+{}], {}", record, offsetof(FaultRecord, block) + axis * sizeof(std::uint32_t),
          l.compute(32, "add.u32", own, l.load({Kind::FirstBlock, axis}, 32)));
  }
  l.put("st.global.u64 [{}+{}], {}", record, offsetof(FaultRecord, address), fault_address_);
  l.put("exit");
}

}  // namespace outspan::rewrite
