// Calls of printf.
#include "ptx/lowering.hpp"

namespace outspan::ptx {

void lower_print(Lowering& l, const std::vector<std::shared_ptr<CallParameter>>& arguments,
                 const std::vector<std::shared_ptr<CallParameter>>& results) {
  const auto pointer = [&](std::size_t index) {
    if (arguments.size() != 2 || !arguments[index]->contains({0, 8}))
      l.unsupported("a vprintf that does not take two pointers");
    return l.get(arguments[index]->at({0, 8}));
  };
  const auto count = l.emit(Op::Print, 32, {pointer(0), pointer(1), l.constant(1, 1)});
  if (results.empty()) return;
  const auto [entry, is_new] = results[0]->try_emplace({0, 4});
  if (is_new) entry->second = l.add_register(32);
  l.set(entry->second, count);
}

}  // namespace outspan::ptx
