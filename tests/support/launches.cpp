#include "support/launches.hpp"

#include <cstring>
#include <future>

#include "plan/pool.hpp"
#include "plan/tailor.hpp"

namespace outspan::testing {

CompiledKernel compile(const std::string& source) { return compile_kernel({.text = source}, "k"); }

Launch make_launch(const CompiledKernel& kernel, Dim3 grid, Dim3 block, const std::vector<Value>& values) {
  Launch launch{.grid = grid, .block = block, .parameters = Bytes(kernel.program.parameter_bytes)};
  for (std::uint32_t i = 0; i < values.size(); ++i) {
    const auto* span = std::get_if<Span>(&values[i]);
    const auto bits =
        span != nullptr ? base_of(span->array) : static_cast<std::uint64_t>(std::get<1>(values[i]));
    if (span != nullptr) launch.arrays.push_back({i, span->array, bits, {0, span->bytes}});
    const auto slot = kernel.program.parameters.at(i);
    std::memcpy(&launch.parameters[slot.offset], &bits, slot.bytes);
  }
  return launch;
}

SummaryPtr summary_of(const Indices& indices, const Memory& memory) {
  std::vector<Extremes> granules;
  for (std::uint64_t i = 0; i < indices.granules(); ++i)
    granules.push_back(
        extremes_of(indices, i, reinterpret_cast<const std::byte*>(memory.at(raw(indices.array)).data())));
  return std::make_shared<const IndexSummary>(indices, granules, 0);
}

Bench::Bench(const CompiledKernel& kernel) : kernel_(kernel) { device_->add_kernel({}, kernel.image); }

std::optional<Failure> Bench::run(device::Run order) {
  const auto outcome = std::make_shared<std::promise<std::optional<Failure>>>();
  device_->enqueue(std::move(order), {}, [outcome](auto failure) { outcome->set_value(std::move(failure)); });
  return outcome->get_future().get();
}

std::optional<Failure> Bench::run_staged(Launch launch, const Cut& cut, const Cut::Part& part, Memory& memory,
                                         Bytes& state, std::uint8_t poison) {
  constexpr std::uint64_t kStateBase = base_of(ArrayId{99});
  const auto& footprint = part.footprint;
  if (footprint.carries_state()) {
    launch.parameters.resize(cut.carried.slot.offset + sizeof kStateBase);
    std::memcpy(&launch.parameters[cut.carried.slot.offset], &kStateBase, sizeof kStateBase);
  }
  Bytes pool(space_of(footprint) + kSliceAlignment, poison);
  std::vector<step::Place> places;
  auto used = -reinterpret_cast<std::uintptr_t>(pool.data()) % kSliceAlignment;
  for (const auto& [array, shape, bytes] : footprint.slices)
    places.push_back(Slice{array, shape, {std::exchange(used, used + slice_bytes(shape)), used}}.place(0));
  const auto move = [&](bool is_inward) {
    for (std::size_t i = 0; i < places.size(); ++i) {
      const auto& [array, shape, bytes] = footprint.slices[i];
      auto& host = array == kCarriedState ? state : memory.at(raw(array));
      for (const auto range : (is_inward ? bytes.needed() : bytes.writes).ranges()) {
        auto *inner = &pool.at(places[i].of(range.begin)), *outer = &host.at(range.begin);
        std::memcpy(is_inward ? inner : outer, is_inward ? outer : inner, range.size());
      }
    }
  };
  std::vector<step::Binding> bindings;
  const auto mapping = [&](const Footprint::Reach& reach) -> device::Mapping {
    const auto [range, slice] = reach;
    if (range.empty()) return bindings.emplace_back(), device::Mapping{};
    const auto array = footprint.slices[slice].array;
    const auto base = array == kCarriedState ? kStateBase : base_of(array);
    auto place = *bindings.emplace_back(step::Binding{.place = places[slice]}).place;
    place.packing.origin += static_cast<std::int64_t>(base);
    return {base + range.begin, range.size(),
            reinterpret_cast<std::byte*>(pool.data()) + (range.begin + place.bias), place.packing};
  };
  device::Run order{std::move(launch), part.piece};
  std::ranges::transform(footprint.sites, std::back_inserter(order.sites), mapping);
  order.variant = variant_for(cut, part, bindings, false);
  std::ranges::transform(footprint.arguments, std::back_inserter(order.arrays), mapping);
  move(true);
  auto failure = run(std::move(order));
  move(false);
  return failure;
}

std::optional<Failure> Bench::run_anywhere(const Launch& launch, const Piece& piece, Memory& memory) {
  device::Run order{launch, piece};
  order.sites.resize(kernel_.program.sites.size());
  for (const auto& [parameter, array, base, view] : launch.arrays) {
    const auto& all = order.arrays.emplace_back(
        device::Mapping{base + view.begin, view.size(),
                        reinterpret_cast<std::byte*>(memory.at(raw(array)).data() + view.begin)});
    for (const auto id : order.sites.ids()) {
      const auto& site = kernel_.program.sites[id];
      if (site.space == ptx::Space::Argument && site.parameter == parameter) order.sites[id] = all;
    }
  }
  return run(std::move(order));
}

}  // namespace outspan::testing
