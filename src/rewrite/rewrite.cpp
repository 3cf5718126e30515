#include "rewrite/rewrite.hpp"

#include <algorithm>

#include "base/error.hpp"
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

Rewritten Rewriter::rewrite(const ptx::Variant& variant, std::uint64_t threads) const {
  if (variant.sites.size() != model_.sites.size()) {
    throw InternalError(
        "A worker reads a kernel differently from its controller. Use one version of Outspan on all "
        "machines.");
  }
  auto program =
      ptx::with_spans(native_, variant.has_spans ? ptx::find_span_loop(model_).loop : ptx::kNoLoop);
  rebase_accesses(program, model_, variant);
  Listing listing(program.parameter_bytes);
  print_body(listing, program, {model_, variant, is_pointer_});
  const auto tuning = threads == 0 ? tuning_ : fmt::format(".maxntid {}\n", threads);
  return {version_, listing.module(architecture_, tuning), listing.inputs()};
}

}  // namespace outspan::rewrite
