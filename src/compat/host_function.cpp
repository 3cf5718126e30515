#include "compat/host_function.hpp"

#include <ffi.h>
#include <fmt/format.h>

#include <bit>

#include "base/posix.hpp"
#include "compat/parameters.hpp"

namespace outspan::compat {
namespace {

ffi_type* passed_type(const NamedType& type) {
  if (type.kind == 'V') return &ffi_type_void;
  if (type.kind == 's') return &ffi_type_pointer;
  if (type.kind == 'f') return type.bytes == 4 ? &ffi_type_float : &ffi_type_double;
  const std::array with_sign{&ffi_type_sint8, &ffi_type_sint16, &ffi_type_sint32, &ffi_type_sint64},
      without_sign{&ffi_type_uint8, &ffi_type_uint16, &ffi_type_uint32, &ffi_type_uint64};
  return (type.kind == 'i' ? with_sign : without_sign).at(std::countr_zero(type.bytes));
}

Cell cell_for(const DeclaredParameter& parameter, const Arguments& arguments, std::size_t index) {
  if (parameter.type->kind == 's') return std::bit_cast<Cell>(arguments.text(index).c_str());
  if (!parameter.is_pointer) return number_for(parameter, arguments, index);
  // Signatures call outputs `const`, and there is no PTX to say otherwise.
  return std::bit_cast<Cell>(array_for(parameter, arguments, index)->address(true));
}

Value call_function(void (*function)(), const Signature& signature, const Arguments& arguments) {
  require_all(arguments, signature);
  std::vector<Cell> cells(arguments.size());
  std::vector<void*> values;
  std::vector<ffi_type*> types;
  for (std::size_t i = 0; i < cells.size(); ++i) {
    const auto& parameter = signature.parameters[i];
    cells[i] = cell_for(parameter, arguments, i);
    values.push_back(&cells[i]);
    types.push_back(parameter.is_pointer ? &ffi_type_pointer : passed_type(*parameter.type));
  }
  const auto& type = signature.result == nullptr ? named_type("void") : *signature.result;
  ffi_cif convention{};
  if (ffi_prep_cif(&convention, FFI_DEFAULT_ABI, types.size(), passed_type(type), types.data()) != FFI_OK)
    throw InternalError("libffi refuses the signature. Please report it.");
  alignas(ffi_arg) Cell result{};
  ffi_call(&convention, function, result.data(), values.data());
  if (type.kind == 'V') return {};
  if (type.kind != 's') return load_number(type, result.data());
  const auto* text = std::bit_cast<const char*>(result);
  return text == nullptr ? Value() : Value(std::string(text));
}

}  // namespace

ObjectPtr bind_host_function(const std::string& library, const Declaration& declaration) {
  if (!declaration.signature) {
    throw ArgumentError(fmt::format("'{0}' has no signature. Write one such as \"{0}(n: sint32): float\".",
                                    declaration.name));
  }
  void (*function)() = nullptr;
  try {
    // The loader does not look in the current folder by itself.
    std::error_code ignored;
    const auto file =
        std::filesystem::exists(library, ignored) ? std::filesystem::absolute(library).string() : library;
    function = SharedLibrary({file}).function<void()>(declaration.symbol().c_str());
  } catch (const std::runtime_error& error) {
    throw ArgumentError(fmt::format(
        "Cannot bind '{}': {}. Check the path, and that 'cxx' and the types are those of the function.",
        declaration.name, error.what()));
  }
  return make_function(declaration.name,
                       [function, signature = *declaration.signature](const Arguments& arguments) {
                         return call_function(function, signature, arguments);
                       });
}

}  // namespace outspan::compat
