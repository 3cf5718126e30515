#pragma once
#include <algorithm>

#include "ptx/program.hpp"

namespace outspan::ptx {

/// What a device's code must provide for, to run some pieces. Sizes and addresses are no part of it, so most
/// kernels only ever have one. The CPU device heeds only `is_packed` and `resumed`.
struct Variant {
  struct Access {
    /// Whatever is not proven is checked.
    bool checks_bounds = false, checks_alignment = false;
    /// Sites of one argument with the same number lie in one slice, in every piece.
    std::uint32_t slice = 0;
    bool is_packed = false;  ///< Its mapping may have a Packing.

    bool is_guarded() const { return checks_bounds || checks_alignment; }
    auto operator<=>(const Access&) const = default;
  };

  /// With a `resumed` loop, the last is for the carried state. The CPU device needs none unless one is
  /// packed.
  std::vector<Access> sites;
  bool has_spans = false;  ///< Whether any piece runs only some trips of the loop that find_span_loop gives.
  LoopId resumed = kNoLoop;  ///< If the piece runs only some trips of this other loop.

  std::size_t guards() const {
    return static_cast<std::size_t>(std::ranges::count_if(sites, &Access::is_guarded));
  }
  /// For an instruction with these elements. Wherever it runs they touch, and so share a slice.
  Access access_of(const std::vector<SiteId>& elements) const {
    auto access = sites[raw(elements.front())];
    for (const auto id : elements) {
      access.checks_bounds |= sites[raw(id)].checks_bounds;
      access.is_packed |= sites[raw(id)].is_packed;
    }
    return access;
  }
  auto operator<=>(const Variant&) const = default;
};

}  // namespace outspan::ptx
