#include "footprint/safety.hpp"

#include "footprint/cases.hpp"
#include "footprint/semantics.hpp"

namespace outspan::footprint {

bool stays_within(const ptx::Site& site, Interval offsets, ByteRange bounds) {
  return Interval{bounds.begin, Wide{bounds.end} - site.bytes}.contains(offsets);
}

bool keeps_alignment(const ptx::Site& site, Wide origin, Wide unit) {
  return (origin - site.lead) % site.alignment == 0 && unit % site.alignment == 0;
}

Safety safety_in_space(Semantics& semantics, const ptx::Program& program, const ptx::Site& site,
                       std::uint64_t bytes) try {
  auto& facts = semantics.facts();
  const auto& access = program[site.value];
  const auto address = access.operands[0];
  const Wide start = program[address].bits == 64 ? space_base(site.space) : 0;
  const auto offset = semantics.exact(address, true) - start;
  const auto is_aligned = [&](const Form& form) {
    return keeps_alignment(site, form.constant(), form.common_factor());
  };
  // Wrapping round leaves the low bits alone. Most indices are so plain that their symbols' ranges decide.
  Safety safety{stays_within(site, facts.range_of(offset), {0, bytes}), is_aligned(semantics.form(address))};
  if (safety.is_in_bounds && safety.is_aligned) return safety;

  const auto reaches = semantics.reaches(access.block);
  const auto leaves =
      facts.any({facts.at_most(offset, -1), facts.at_most(Wide{bytes} - site.bytes + 1, offset)});
  safety.is_in_bounds = safety.is_in_bounds || !is_possible(facts, facts.all({leaves, reaches}));
  safety.is_aligned =
      safety.is_aligned || std::ranges::all_of(cases_of(facts, reaches, offset), is_aligned, &Case::value);
  return safety;
} catch (const Overflow&) {
  return {};
}

}  // namespace outspan::footprint
