#include "ptx/call_parameters.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "base/error.hpp"
#include "ptx/function_addresses.hpp"
#include "ptx/lowering.hpp"

namespace outspan::ptx {
namespace {

constexpr std::uint64_t kLargestParameter = 64 << 10, kWidestPiece = 8;

/// Visits the pieces that overlap [offset, offset + bytes).
void for_pieces(const CallParameter& parameter, std::uint64_t offset, unsigned bytes, const auto& visit) {
  for (auto piece = parameter.lower_bound({offset - std::min(offset, kWidestPiece), 0});
       piece != parameter.end() && piece->first.first < offset + bytes; ++piece) {
    if (piece->first.first + piece->first.second > offset) visit(piece->first.first, piece->second);
  }
}

}  // namespace

std::pair<const Operand*, std::uint64_t> moved_bytes(const Instruction& instruction) {
  const bool stores = instruction.opcode == "st";
  if ((!stores && instruction.opcode != "ld" && instruction.opcode != "ldu") ||
      instruction.operands.size() < 2)
    return {};
  std::uint64_t bytes = 0;
  for (const auto& modifier : instruction.modifiers) {
    if (const auto type = scalar_type(modifier)) bytes = type->bits / 8;
  }
  const auto& data = instruction.operands[stores ? 1 : 0];
  return {&instruction.operands[stores ? 0 : 1], bytes * std::max<std::size_t>(data.items.size(), 1)};
}

ParameterUses::ParameterUses(const Function& function) {
  for (const auto& instruction : function.instructions) {
    const auto parameter = [&](const Operand& operand) -> const Variable* {
      const auto* variable = declaration(function, instruction.scope, operand.name);
      if (variable == nullptr || variable->space != "param") return nullptr;
      if (variable->bytes > kLargestParameter) {
        throw CompileError(fmt::format("Line {} passes more than {} KiB by value. Pass a reference.",
                                       instruction.line, kLargestParameter >> 10));
      }
      return variable;
    };
    if (const auto [address, bytes] = moved_bytes(instruction); address != nullptr) {
      const auto* variable = parameter(*address);
      if (variable == nullptr || address->value >= variable->bytes) continue;
      const auto elements =
          std::max(instruction.operands[0].items.size(), instruction.operands[1].items.size());
      const auto step = bytes / std::max<std::size_t>(elements, 1);
      for (std::uint64_t at = 0; step != 0 && at < bytes; at += step)
        accesses_[variable].emplace(address->value + at, address->value + at + step);
    } else if (!function.is_kernel && (instruction.opcode == "mov" || instruction.opcode == "cvta") &&
               instruction.operands.size() == 2) {
      const auto* variable = parameter(instruction.operands[1]);
      if (variable != nullptr && !is_addressed(*variable)) addressed_.push_back(variable);
    }
  }
  for (const auto* variable : addressed_) accesses_[variable].clear();
}

bool ParameterUses::is_addressed(const Variable& variable) const {
  return std::ranges::find(addressed_, &variable) != addressed_.end();
}

CallParameter ParameterUses::pieces(const Variable& variable, Draft& draft) const {
  // One that is only handed on, or copied to memory, is held whole.
  const auto found = accesses_.find(&variable);
  const bool is_whole = found == accesses_.end() || found->second.empty();
  const std::set<Range> whole{{0, std::min(variable.bytes, kLargestParameter)}};
  const auto& ranges = is_whole ? whole : found->second;
  const auto widest = is_whole ? std::min(variable.alignment, kWidestPiece) : kWidestPiece;
  std::set<std::uint64_t> cuts;
  for (const auto& [begin, end] : ranges) cuts.insert({begin, end});

  CallParameter result;
  for (auto [begin, end] : ranges) {
    while (begin < end) {
      auto bytes = std::bit_floor(std::min(*cuts.upper_bound(begin) - begin, widest));
      while (begin % bytes != 0) bytes /= 2;
      const auto [entry, is_new] = result.try_emplace({begin, static_cast<unsigned>(bytes)});
      if (is_new) entry->second = draft.add_register(static_cast<unsigned>(bytes * 8));
      begin += bytes;
    }
  }
  return result;
}

Term load_call_parameter(Lowering& l, const CallParameter& parameter, std::uint64_t offset, unsigned bytes) {
  if (const auto exact = parameter.find({offset, bytes}); exact != parameter.end())
    return l.get(exact->second);
  auto value = l.constant(0, 64);
  for_pieces(parameter, offset, bytes, [&](std::uint64_t begin, Register piece) {
    const auto part = l.get(piece).resized(64);
    value = value | (begin >= offset ? part << (8 * (begin - offset)) : part >> (8 * (offset - begin)));
  });
  return value.resized(bytes * 8);
}

void store_call_parameter(Lowering& l, const CallParameter& parameter, std::uint64_t offset, Term value) {
  for_pieces(parameter, offset, value.bits() / 8, [&](std::uint64_t begin, Register piece) {
    if (begin < offset || piece.bits > value.bits()) l.unsupported("bytes beyond a parameter");
    l.set(piece, (begin == offset ? value : value >> (8 * (begin - offset))).resized(piece.bits));
  });
}

}  // namespace outspan::ptx
