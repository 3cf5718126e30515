#include "controller/module.hpp"

#include <fmt/format.h>

namespace outspan {
namespace {

Source for_devices_of(const Context& context, Source source) {
  source.architecture = context.architecture();
  return source;
}

}  // namespace

Module::Module(std::shared_ptr<Context> context, Source source)
    : context_(std::move(context)),
      compiled_(for_devices_of(*context_, std::move(source))),
      variables_(std::make_shared<Variables>(context_)) {}

Kernel::Builds Module::builds_of(const std::string& name, const std::optional<std::string>& signature) const {
  return Kernel::build(*context_, compiled_.source(), name, signature);
}

Array Module::variable(const std::string& name, const Dtype& dtype) const {
  const auto [module, definition] = compiled_.variable(name);
  if (dtype.bytes == 0 || definition.bytes % dtype.bytes != 0) {
    throw ArgumentError(
        fmt::format("The variable '{}' has {} bytes, which is no whole number of {}. Give its own type.",
                    name, definition.bytes, dtype.name()));
  }
  return variables_->array_for(*module, definition)
      .with(View::dense(dtype, {definition.bytes / dtype.bytes}));
}

}  // namespace outspan
