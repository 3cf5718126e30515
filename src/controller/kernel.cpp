#include "controller/kernel.hpp"

#include <fmt/format.h>

#include "compile/binding.hpp"
#include "controller/exit.hpp"

namespace outspan {
namespace {

/// While the launch was being cut, a worker was lost, a pool could not grow, or an index array was written.
struct StaleCut : std::exception {};

}  // namespace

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
      builds_(std::move(builds)),
      variables_(variables ? std::move(variables) : std::make_shared<Variables>(context_)),
      cuts_(builds_, variable_arguments_, context_->architecture() != 0) {
  for (const auto& build : builds_) variable_arguments_.emplace_back(build, *variables_);
  if (compiled().image.prints) finish_output_at_exit(context_);
  for (const auto& build : builds_) ids_.push_back(context_->add_kernel(build.image));
}

Kernel::~Kernel() {
  for (const auto id : ids_) context_->drop_kernel(id);
}

std::shared_ptr<const CutCache::Choice> Kernel::choose(const Launch& launch, const CutLimits& limits,
                                                       bool needs_reason) {
  return cuts_.choose(
      launch, limits, [this](const Indices& indices) { return context_->summarise(indices); }, needs_reason);
}

void Kernel::launch(const Geometry& geometry, std::span<const Argument> arguments) {
  auto limits = context_->limits();
  const auto given = bind_arguments(builds_.front(), *context_, geometry, limits, arguments);
  const auto& image = builds_.front().image;
  for (bool has_restored = false;; limits = context_->limits()) {
    const auto choice = choose(given, limits, false);
    const auto& cut = choice->cut;
    LaunchRequest request{variable_arguments_[choice->build].added_to(given), {choice, &cut}};
    request.launch.kernel = ids_[choice->build];
    // The kernel is dropped only after its queued launches are planned.
    if (choice->summaries.empty() && cut.pieces() > cut.shares.size())
      request.cut_thinly = [this, given, limits, build = choice->build] {
        return cuts_.cut_thinly(given, limits, build);
      };
    // The program that took a GPU's memory may have given it back.
    if (cut.shortfall && !std::exchange(has_restored, true) && context_->restore_capacities()) continue;
    if (cut.shortfall && !limits.may_use_host) throw CapacityError(describe_shortfall(image, cut, limits));
    // They are freed after the launch, in program order like any other array.
    std::vector<Array> own_arrays;
    for (const auto& wanted : cut.scratch) {
      const auto& array = own_arrays.emplace_back(Array::variable(context_, wanted.bytes));
      request.scratch.push_back({array.id(), array.base()});
    }
    const auto check = [&](const Planner& planner) {
      for (const auto& argument : arguments) {
        if (const auto* const* array = std::get_if<const Array*>(&argument.value)) (*array)->require_alive();
      }
      if (planner.limits() != limits) throw StaleCut();
      for (const auto& [indices, serial] : choice->summaries) {
        if (const auto summary = planner.summary(indices); !summary || summary->serial() != serial)
          throw StaleCut();
      }
    };
    try {
      context_->launch(request, check);
    } catch (const StaleCut&) {
      continue;
    }
    if (cut.shortfall && !has_warned_.exchange(true)) warn_once(describe_shortfall(image, cut, limits));
    return;
  }
}

void Kernel::check(const Geometry& geometry, std::span<const Argument> arguments) {
  bind_arguments(builds_.front(), *context_, geometry, context_->limits(), arguments);
}

Explanation Kernel::explain(const Geometry& geometry, std::span<const Argument> arguments) {
  const auto limits = context_->limits();
  const auto launch = bind_arguments(builds_.front(), *context_, geometry, limits, arguments);
  const auto choice = choose(launch, limits, true);
  return explain_cut(builds_[choice->build].image, variable_arguments_[choice->build].added_to(launch),
                     choice->cut, limits);
}

}  // namespace outspan
