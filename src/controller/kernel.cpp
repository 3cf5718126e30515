#include "controller/kernel.hpp"

namespace outspan {
namespace {

/// A worker was lost while the launch was being cut for it.
struct StaleCut : std::exception {};

}  // namespace

Kernel::Kernel(std::shared_ptr<Context> context, const Source& source, const std::string& name,
               const std::optional<std::string>& signature)
    : context_(std::move(context)),
      compiled_(compile_kernel(source, name)),
      cuts_(compiled_.program, compiled_.image) {
  if (signature) check_signature(*signature, compiled_.parameters);
  id_ = context_->add_kernel(compiled_.image);
}

void Kernel::launch(const Geometry& geometry, std::span<const Argument> arguments) {
  auto launch = bind_arguments(compiled_, *context_, geometry, arguments);
  launch.kernel = id_;
  const auto limits = context_->limits();
  const auto cut = cuts_.cut(launch, limits);
  if (cut->shortfall) throw CapacityError(describe_shortfall(compiled_.image, *cut, limits));
  const auto plan = [&](Planner& planner) {
    for (const auto& argument : arguments) {
      if (const auto* const* array = std::get_if<const Array*>(&argument.value)) (*array)->require_alive();
    }
    if (planner.limits().workers != limits.workers) throw StaleCut();
    return planner.launch(launch, *cut);
  };
  try {
    context_->submit(plan, true);
  } catch (const StaleCut&) {
    this->launch(geometry, arguments);
  }
}

Explanation Kernel::explain(const Geometry& geometry, std::span<const Argument> arguments) {
  const auto launch = bind_arguments(compiled_, *context_, geometry, arguments);
  const auto limits = context_->limits();
  return explain_cut(compiled_.image, launch, *cuts_.cut(launch, limits), limits);
}

}  // namespace outspan
