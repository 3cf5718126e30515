#pragma once
#include <set>

#include "ptx/draft.hpp"

namespace outspan::ptx {

class Lowering;
struct Term;

/// A `.param` variable of a call or of a device function, held in one register for each (offset, bytes).
/// The pieces are disjoint, and each access that its function makes covers whole ones.
using CallParameter = std::map<std::pair<std::uint64_t, unsigned>, Register>;

/// How one function uses its `.param` variables, other than a kernel's parameters.
class ParameterUses {
public:
  explicit ParameterUses(const Function& function);

  /// With new registers.
  CallParameter pieces(const Variable& variable, Draft& draft) const;
  /// Those whose address is taken. While the function runs, they live in local memory.
  const std::vector<const Variable*>& addressed() const { return addressed_; }
  bool is_addressed(const Variable& variable) const;

private:
  using Range = std::pair<std::uint64_t, std::uint64_t>;
  std::map<const Variable*, std::set<Range>> accesses_;
  std::vector<const Variable*> addressed_;
};

/// The address operand of a load or store, and how many bytes it moves; null for other instructions.
std::pair<const Operand*, std::uint64_t> moved_bytes(const Instruction& instruction);

/// Bytes that are in no piece read as zero.
Term load_call_parameter(Lowering& lowering, const CallParameter& parameter, std::uint64_t offset,
                         unsigned bytes);
void store_call_parameter(Lowering& lowering, const CallParameter& parameter, std::uint64_t offset,
                          Term value);

}  // namespace outspan::ptx
