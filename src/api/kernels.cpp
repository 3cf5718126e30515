#include "api/door.hpp"
#include "controller/module.hpp"

using namespace outspan;
using namespace outspan::api;

struct outspan_kernel : Kernel {
  using Kernel::Kernel;
};
struct outspan_module : Module {
  using Module::Module;
};

namespace {

Geometry geometry_of(const outspan_geometry* pointer) {
  const auto& given = required(pointer, "geometry");
  return {std::to_array(given.grid), std::to_array(given.block), given.shared_bytes};
}

decltype(Argument::value) value_of(const outspan_argument& given) {
  switch (given.kind) {
    case OUTSPAN_ARRAY:
      if (given.value.array == nullptr) return Argument::Null{};
      return &given.value.array->array;
    case OUTSPAN_SIGNED: return Argument::Integer{given.value.signed_integer};
    case OUTSPAN_UNSIGNED: return Argument::Integer{given.value.unsigned_integer};
    case OUTSPAN_REAL: return given.value.real;
    case OUTSPAN_STRUCT: return {};
  }
  throw ArgumentError("An argument has an unknown kind. Use an outspan_argument_kind.");
}

std::vector<Argument> arguments_of(const outspan_argument* first, std::size_t count) {
  std::vector<Argument> arguments;
  for (const auto& given : required(first, count, "arguments"))
    arguments.push_back(
        {value_of(given), required(static_cast<const std::byte*>(given.data), given.bytes, "data")});
  return arguments;
}

std::optional<std::string> optional_text(const char* pointer) {
  return pointer == nullptr ? std::nullopt : std::optional<std::string>(pointer);
}

Source source_of(const outspan_source* pointer) {
  const auto& given = required(pointer, "source");
  Source source{.text = text(given.text, "text"),
                .headers = map_of(given.headers, given.header_count, "headers")};
  for (const auto* option : required(given.options, given.option_count, "options"))
    source.options.push_back(text(option, "option"));
  return source;
}

}  // namespace

outspan_status outspan_buildkernel(outspan_context* context, const outspan_source* source, const char* name,
                                   const char* signature, outspan_kernel** kernel) {
  return guarded([&] {
    auto& result = required(kernel, "kernel");
    auto input = source_of(source);
    const auto& owner = required(context, "context").context;
    result = new outspan_kernel(
        owner, Kernel::build(*owner, std::move(input), text(name, "name"), optional_text(signature)));
  });
}

outspan_status outspan_bindkernel(outspan_context* context, const char* path, const char* name,
                                  const char* signature, outspan_kernel** kernel) {
  return guarded([&] {
    auto& result = required(kernel, "kernel");
    const auto& owner = required(context, "context").context;
    result = new outspan_kernel(
        owner, Kernel::bind(*owner, text(path, "path"), text(name, "name"), optional_text(signature)));
  });
}

outspan_status outspan_launch(outspan_kernel* kernel, const outspan_geometry* geometry,
                              const outspan_argument* arguments, size_t count) {
  return guarded(
      [&] { required(kernel, "kernel").launch(geometry_of(geometry), arguments_of(arguments, count)); });
}

outspan_status outspan_explain(outspan_kernel* kernel, const outspan_geometry* geometry,
                               const outspan_argument* arguments, size_t count, uint64_t* pieces,
                               char** reason, char** table) {
  return guarded([&] {
    auto results = std::tie(required(pieces, "pieces"), required(reason, "reason"), required(table, "table"));
    const auto explanation =
        required(kernel, "kernel").explain(geometry_of(geometry), arguments_of(arguments, count));
    results = std::tuple(explanation.pieces, owned_copy(explanation.reason), owned_copy(explanation.table));
  });
}

void outspan_kernel_release(outspan_kernel* kernel) { delete kernel; }

outspan_status outspan_buildmodule(outspan_context* context, const outspan_source* source,
                                   outspan_module** module) {
  return guarded([&] {
    auto& result = required(module, "module");
    result = new outspan_module(required(context, "context").context, source_of(source));
  });
}

outspan_status outspan_module_kernel(outspan_module* module, const char* name, const char* signature,
                                     outspan_kernel** kernel) {
  return guarded([&] {
    auto& result = required(kernel, "kernel");
    const auto& owner = required(module, "module");
    result = new outspan_kernel(
        owner.context(), owner.builds_of(text(name, "name"), optional_text(signature)), owner.variables());
  });
}

outspan_status outspan_module_variable(outspan_module* module, const char* name, const char* dtype,
                                       outspan_array** array) {
  return guarded([&] {
    auto& result = required(array, "array");
    result = new outspan_array{
        required(module, "module").variable(text(name, "name"), Dtype::parse(text(dtype, "dtype")))};
  });
}

void outspan_module_release(outspan_module* module) { delete module; }
