#include "compat/parameters.hpp"

#include <fmt/format.h>

namespace outspan::compat {

void require_all(const Arguments& arguments, const Signature& signature) {
  const auto count = signature.parameters.size();
  if (arguments.size() != count) arguments.require_count(count, count, "(" + signature.text() + ")");
}

std::shared_ptr<DeviceArray> array_for(const DeclaredParameter& parameter, const Arguments& arguments,
                                       std::size_t index) {
  auto array = arguments[index].object<DeviceArray>();
  if (!array) arguments.refuse(index, fmt::format("a DeviceArray for its '{}'", parameter.spelling));
  if (parameter.type->kind != 'V' && !parameter.type->is_synonym_of(array->type().number)) {
    arguments.refuse(index, fmt::format("one that fits its '{}', not one of {}, or declare a 'pointer void'",
                                        parameter.spelling, array->type().name));
  }
  return array;
}

Cell number_for(const DeclaredParameter& parameter, const Arguments& arguments, std::size_t index) {
  Cell cell{};
  if (!store_number(arguments[index], *parameter.type, cell.data()))
    arguments.refuse(index, fmt::format("{} for its '{}'", values_of(*parameter.type), parameter.spelling));
  return cell;
}

}  // namespace outspan::compat
