#include "support/launches.hpp"

#include <cstring>
#include <future>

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

Bench::Bench(const CompiledKernel& kernel) : kernel_(kernel) { device_->add_kernel({}, kernel.image); }

std::optional<Failure> Bench::run(const Launch& launch, const Piece& piece,
                                  const IdVector<ptx::SiteId, Footprint::Site>& sites, Memory& memory) {
  device::Run order{launch, piece};
  for (const auto& [array, range] : sites) {
    order.sites.push_back({base_of(array) + range.begin, range.size(),
                           reinterpret_cast<std::byte*>(memory.at(raw(array)).data() + range.begin)});
  }
  const auto outcome = std::make_shared<std::promise<std::optional<Failure>>>();
  device_->enqueue(std::move(order), {}, [outcome](auto failure) { outcome->set_value(std::move(failure)); });
  return outcome->get_future().get();
}

std::optional<Failure> Bench::run_whole(const Launch& launch, Memory& memory) {
  IdVector<ptx::SiteId, Footprint::Site> sites;
  for (const auto& site : kernel_.program.sites) {
    auto& everything = sites.emplace_back();
    for (const auto& argument : launch.arrays) {
      if (site.space == ptx::Space::Argument && site.parameter == argument.parameter)
        everything = {argument.array, argument.view};
    }
  }
  return run(launch, Piece::whole(launch.grid), sites, memory);
}

}  // namespace outspan::testing
