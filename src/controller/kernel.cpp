#include "controller/kernel.hpp"

#include <fmt/format.h>

#include "compile/binding.hpp"
#include "controller/exit.hpp"

namespace outspan {

Kernel::Builds Kernel::build(const Context& context, Source source, const std::string& name,
                             const std::optional<std::string>& signature) {
  source.architecture = context.architecture();
  Builds builds;
  builds.push_back(compile_kernel(source, name));
  if (signature) check_signature(*signature, builds.front().parameters);
  if (source.architecture == 0) return builds;
  try {
    source.level = Level::Optimised;
    auto faster = compile_kernel(source, name);
    if (faster.image.text != builds.front().image.text) builds.push_back(std::move(faster));
  } catch (const CompileError&) {
    return builds;  // It has an instruction that the first one lacks.
  }
  return builds;
}

Kernel::Builds Kernel::bind(Context& context, const std::filesystem::path& path, const std::string& name,
                            const std::optional<std::string>& signature) {
  return {bind_kernel(path, name, signature, [&](const std::string& binary) {
    if (context.architecture() == 0) {
      throw CompileError(
          fmt::format("{} is machine code for a GPU, and this context has none. Bind the kernel's PTX, or "
                      "build its source.",
                      path.string()));
    }
    return context.inspect(binary, name);
  })};
}

Kernel::Kernel(std::shared_ptr<Context> context, Builds builds, std::shared_ptr<Variables> variables)
    : context_(std::move(context)),
      variables_(variables ? std::move(variables) : std::make_shared<Variables>(context_)),
      launcher_(std::make_shared<Launcher>(*context_, std::move(builds), *variables_)) {
  if (compiled().image.prints) finish_output_at_exit(context_);
}

Kernel::~Kernel() {
  for (const auto id : launcher_->ids()) context_->drop_kernel(id);
}

void Kernel::launch(const Geometry& geometry, std::span<const Argument> arguments) {
  const auto limits = context_->limits();
  launcher_->launch(*context_, bind_arguments(compiled(), *context_, geometry, limits, arguments), limits,
                    [&] {
                      for (const auto& argument : arguments) {
                        if (const auto* const* array = std::get_if<const Array*>(&argument.value))
                          (*array)->require_alive();
                      }
                    });
}

void Kernel::check(const Geometry& geometry, std::span<const Argument> arguments) {
  bind_arguments(compiled(), *context_, geometry, context_->limits(), arguments);
}

Explanation Kernel::explain(const Geometry& geometry, std::span<const Argument> arguments) {
  const auto limits = context_->limits();
  const auto launch = bind_arguments(compiled(), *context_, geometry, limits, arguments);
  const auto choice = launcher_->choose(*context_, launch, limits, true);
  return explain_cut(launcher_->builds()[choice->build].image,
                     launcher_->with_variables(launch, choice->build), choice->cut, limits);
}

}  // namespace outspan
