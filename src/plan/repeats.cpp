// The planner's steps for the launches of a chain.
#include "plan/planner.hpp"

namespace outspan {
namespace {

/// A launch on more takes far longer than planning and sending it.
constexpr std::uint64_t kMostChainedBytes = 4 << 20;

const Cut::Part& part_of(const Chain::Link& link) { return link.cut->shares.front().parts.front(); }

/// One footprint that stands for running these in any order and any number of times.
Footprint joined(const std::vector<const Chain::Link*>& links) {
  Footprint all;
  std::map<ArrayId, Region> shapes;
  for (const auto* link : links) {
    for (const auto& [array, shape, bytes] : part_of(*link).footprint.slices) {
      all.arrays[array].add({bytes.reads, bytes.writes});
      shapes[array].add(shape.hull());
    }
  }
  for (const auto& [array, bytes] : all.arrays)
    all.slices.push_back({array, Strip::of(shapes.at(array).hull()), bytes});
  return all;
}

}  // namespace

/// A named policy decides launch by launch, and text comes back in the report of its piece.
void Planner::note_link(const QueuedLaunch& queued, const Effects& effects) {
  const auto& cut = *queued.cut;
  const auto& kernel = kernels_.at(queued.launch.kernel);
  if (!cluster_.chains_launches || cut.pieces() > 1 || cut.shortfall || cut.is_for_disk ||
      !cut.scratch.empty() || kernel.image->prints || kernel.image->is_binary ||
      placement_.policy().is_named())
    return chain_.clear();
  const auto device = queued.devices.front();
  const auto room = uses_pool(device, cut)
                        ? residency_.pool(device).bytes() / 2
                        : window_bytes(cluster_.host_bytes(cluster_.devices[device].worker));
  chain_.add_link({queued.launch, queued.cut, std::make_shared<Effects>(effects), 0, kernel.nanoseconds},
                  device, std::min(room, kMostChainedBytes));
}

Operation Planner::run_chain() {
  auto [order, parameters, nanoseconds] = chain_.take_calls();
  // Only the links that are called go into the step.
  std::vector<const Chain::Link*> links;
  std::vector<std::uint8_t> places(chain_.links().size(), UINT8_MAX);
  for (auto& index : order) {
    if (places[index] == UINT8_MAX) {
      places[index] = static_cast<std::uint8_t>(links.size());
      links.push_back(&chain_.links()[index]);
    }
    index = places[index];
  }
  const auto device = chain_.device();
  const auto& seat = cluster_.devices[device];
  const auto together = links.size() > 1 ? joined(links) : Footprint();
  const auto& footprint = links.size() > 1 ? together : part_of(*links.front()).footprint;
  Residency::Use use;
  for (const auto* link : links) use_code(seat.worker, link->launch.kernel, use);
  const auto held = stage(device, links.front()->launch, *links.front()->cut, footprint, {}, {}, use);

  step::Chain action{{}, order, std::move(parameters)};
  Operation::Calls calls{{}, std::move(order)};
  Effects effects;
  for (const auto* link : links) {
    auto own = held;
    if (links.size() > 1 && !held.empty()) {
      own.clear();
      for (const auto& slice : part_of(*link).footprint.slices)
        own.push_back(held[std::distance(together.arrays.begin(), together.arrays.find(slice.array))]);
    }
    action.links.push_back(run_order(device, link->launch, *link->cut, part_of(*link), own, {}));
    calls.effects.push_back(link->effects);
    for (const auto& [array, bytes] : *link->effects) effects[array].add({bytes.reads, bytes.writes});
  }
  steps_.add(seat.worker, std::move(action), use.accesses, std::move(use.after));
  statistics_.launches += calls.order.size();
  count_pieces(device, calls.order.size());
  auto operation = conclude(std::move(effects));
  operation.steps[operation.steps.size() - 2].is_timed = true;
  operation.calls = std::move(calls);
  return operation;
}

void Planner::measure(const Step& step, std::int64_t duration, std::int64_t ended) {
  const auto* chain = std::get_if<step::Chain>(&step.action);
  if (chain == nullptr) return placement_.balancer().measure(step, duration, ended);
  const auto each = static_cast<std::uint64_t>(duration) / chain->order.size();
  for (const auto& link : chain->links) {
    if (const auto kernel = kernels_.find(link.launch.kernel); kernel != kernels_.end())
      kernel->second.nanoseconds = each;
    chain_.expect(link.launch.kernel, each);
  }
}

}  // namespace outspan
