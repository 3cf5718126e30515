#include "rewrite/rewrite.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "ptx/carry.hpp"
#include "ptx/spans.hpp"
#include "rewrite/printer.hpp"
#include "rewrite/rebase.hpp"

namespace outspan::rewrite {
namespace {

/// The first with `cvta.param`.
constexpr ptx::Version kOldestVersion{7, 7};

}  // namespace

Rewriter::Rewriter(const ptx::Image& image, unsigned architecture)
    : Rewriter(image, architecture, image.module()) {}

Rewriter::Rewriter(const ptx::Image& image, unsigned architecture, const ptx::Module& module)
    : is_pointer_(image.is_pointer),
      version_(std::max(module.version, kOldestVersion)),
      architecture_(std::min(architecture, std::max(module.architecture, kOldestArchitecture))),
      model_(ptx::build_program(module, image.entry, image.is_pointer)),
      native_(ptx::build_native_program(module, image.entry, model_)) {
  tuning_ = module.functions.at(image.entry).tuning;
}

Rewritten Rewriter::rewrite(const ptx::Variant& given, std::uint64_t threads) const {
  const bool resumes = given.resumed != ptx::kNoLoop;
  if (given.sites.size() != model_.sites.size() + (resumes ? 1 : 0)) {
    throw InternalError(
        "A worker reads a kernel differently from its controller. Use one version of Outspan on all "
        "machines.");
  }
  auto model = model_;
  auto program = resumes
                     ? ptx::resumable(native_, model, given.resumed)
                     : ptx::with_spans(native_, given.has_spans ? ptx::find_span_loop(model_) : ptx::kNoLoop);
  auto variant = given;
  variant.sites.clear();
  for (const auto& site : model.sites) variant.sites.push_back(given.sites[site.binding]);
  rebase_accesses(program, model, variant);
  Listing listing(program.parameter_bytes);
  print_body(listing, program, {model, variant, is_pointer_});
  const auto tuning = threads == 0 ? tuning_ : fmt::format(".maxntid {}\n", threads);
  return {version_, listing.module(architecture_, tuning), listing.inputs()};
}

}  // namespace outspan::rewrite
