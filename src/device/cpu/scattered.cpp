// Loads and stores with an address for each lane, and the faults of all accesses.
#include <bit>

#include "device/cpu/memory.hpp"
#include "device/cpu/processor.hpp"
#include "device/cpu/runtime.hpp"

namespace outspan::cpu {

using namespace ptx;

namespace {

/// The processor's gather takes as long for few lanes as for all.
constexpr unsigned kFewestGathered = 8;

}  // namespace

/// `steps` is a vector, or a scalar that stands for all lanes.
Ir Memory::lanes_outside(const Access& access, Ir steps, Ir count) {
  if (Builder::lanes_of(steps) == 0)
    return ir_.select(ir_.compare(LLVMIntULT, ir_.resized(steps, 64), count), ir_.number(0, kMostLanes),
                      access.mask);
  auto* last = ir_.resized(ir_.apply(LLVMSub, count, 1), Builder::bits_of(steps));
  auto* beyond = ir_.to_mask(ir_.compare(LLVMIntUGT, steps, ir_.splat(last, layout_.lanes())));
  return ir_.select(ir_.compare(LLVMIntEQ, count, 0UL), access.mask, ir_.apply(LLVMAnd, beyond, access.mask));
}

/// Atomics and local memory must also be aligned.
Memory::Places Memory::checked_places(const Access& access, const Reach& reach) {
  const bool is_uniform = shapes_[access.index].is_uniform();
  const auto for_lanes = [&](Ir scalar) { return is_uniform ? scalar : ir_.splat(scalar, layout_.lanes()); };
  auto* index = is_uniform ? values_.strided(access.index).first(0) : values_.vector(access.index);
  auto* steps = ir_.apply(LLVMSub, index, for_lanes(reach.lowest));
  stop_unless_none(access, lanes_outside(access, steps, reach.count), nullptr);
  if (access.site.is_atomic() || access.site.space == Space::Local) {
    auto* address = ir_.apply(LLVMMul, ir_.resized(index, 32), access.scale);
    if (access.site.space > Space::Local)
      address = ir_.apply(LLVMAdd, address,
                          for_lanes(window_field(access, offsetof(Window, base), ir_.integer_type(32))));
    stop_unless_none(
        access, lanes_outside(access, ir_.apply(LLVMAnd, address, access.site.bytes - 1), ir_.number(1, 64)),
        ir_.number(1, 8));
  }
  const Places places{reach.first, is_uniform ? ir_.splat(steps, layout_.lanes()) : steps, access.scale,
                      access.mask};
  if (!access.site.is_packed) return places;
  const auto [packed, outside] = pack(access, places, access.site.bytes);
  stop_unless_none(access, outside, nullptr);
  return packed;
}

void Memory::stop_unless_none(const Access& access, Ir lanes, Ir is_misaligned) {
  ir_.choose(
      ir_.compare(LLVMIntEQ, lanes, 0UL), [] { return nullptr; },
      [&] {
        auto* lane = ir_.first_lane(lanes);
        auto* address = ir_.apply(
            LLVMMul, ir_.resized(values_.lane(access.index, lane), 64, access.is_signed), access.scale);
        if (access.site.space > Space::Local)
          address =
              ir_.apply(LLVMAdd, address, window_field(access, offsetof(Window, base), ir_.integer_type(64)));
        if (is_misaligned != nullptr)
          ir_.store(is_misaligned, ir_.offset(context_.gang, offsetof(Gang, fault) +
                                                                 offsetof(device::Fault, is_misaligned)));
        context_.stop(ir_, access.id, lane, address);
        return nullptr;
      });
}

/// Where this only stands in for rows at their edges, it should be short rather than quick.
Ir Memory::scattered(const Access& access, bool is_rare) {
  const auto reach = reach_of(access);
  if (access.site.space != Space::Unknown) {
    auto* count = access.site.is_packed ? window_field(access, offsetof(Window, room), ir_.integer_type(64))
                                        : reach.count;
    return move(access, checked_places(access, reach), is_rare ? nullptr : count);
  }
  // The window is onto the array that the site touched last.
  if (is_rare) return through_runtime(access);
  auto* steps = ir_.apply(LLVMSub, values_.vector(access.index), ir_.splat(reach.lowest, layout_.lanes()));
  return ir_.choose(
      ir_.compare(LLVMIntEQ, lanes_outside(access, steps, reach.count), 0UL),
      [&] { return move(access, {reach.first, steps, access.scale, access.mask}, reach.count); },
      [&] { return through_runtime(access); });
}

Ir Memory::move(const Access& access, const Places& places, Ir count) {
  if (access.site.reads) return gather(places, access.value.bits, count, access.site.is_volatile);
  scatter(places, values_.vector(access.value.operands[1]), access.site.is_volatile);
  return nullptr;
}

void Memory::for_each_place(const Places& places, const std::function<void(Ir lane, Ir pointer)>& visit) {
  ir_.store(places.steps, context_.exchange);
  ir_.for_each_lane(places.mask, [&](Ir lane) {
    auto* steps = ir_.load(ir_.integer_type(Builder::bits_of(places.steps)),
                           ir_.element(context_.exchange, lane, Builder::bits_of(places.steps)));
    visit(lane, ir_.offset(places.first, ir_.apply(LLVMMul, ir_.resized(steps, 64), places.scale)));
  });
}

/// No lane has more steps than `count`. Without it, the processor's own gather is not used.
Ir Memory::gather(const Places& places, unsigned bits, Ir count, bool is_volatile) {
  const unsigned lanes = layout_.lanes();
  const auto one_by_one = [&] {
    auto* results = ir_.offset(context_.exchange, offsetof(Exchange, second));
    for_each_place(places, [&](Ir lane, Ir pointer) {
      ir_.store(ir_.load(ir_.integer_type(bits), pointer, is_volatile), ir_.element(results, lane, bits));
    });
    return ir_.freeze(ir_.load(ir_.integer_type(bits, lanes), results));
  };
  if (count == nullptr || is_volatile || bits == 16 || lanes < kFewestGathered || !processor().has("avx512f"))
    return one_by_one();
  const auto unit = std::min<std::uint64_t>(std::uint64_t{1} << std::countr_zero(places.scale), 8);
  const auto all_at_once = [&] {
    auto* steps = ir_.resized(places.steps, 32);
    auto* active = ir_.from_mask(places.mask, lanes);
    if (bits >= 32)
      return ir_.gather(places.first, ir_.apply(LLVMMul, steps, places.scale / unit), unit, bits, active);
    // A byte comes with its aligned word, which lies in the same page.
    auto* slack = ir_.apply(LLVMAnd, ir_.cast(LLVMPtrToInt, places.first, ir_.integer_type(64)), 3);
    auto* offsets =
        ir_.apply(LLVMAdd, ir_.apply(LLVMMul, steps, places.scale), ir_.splat(ir_.resized(slack, 32), lanes));
    auto* words = ir_.gather(ir_.offset(places.first, ir_.apply(LLVMSub, ir_.number(0, 64), slack)),
                             ir_.apply(LLVMLShr, offsets, 2), 4, 32, active);
    return ir_.resized(ir_.apply(LLVMLShr, words, ir_.apply(LLVMMul, ir_.apply(LLVMAnd, offsets, 3), 8)), 8);
  };
  const std::uint64_t most_steps =
      (std::uint64_t{1} << 31) / (bits >= 32 ? places.scale / unit : places.scale);
  return ir_.choose(
      ir_.both(ir_.compare(LLVMIntULE, count, most_steps),
               ir_.compare(LLVMIntUGE, ir_.intrinsic("llvm.ctpop", {places.mask}), kFewestGathered)),
      all_at_once, one_by_one, false);
}

/// The processor's own scatter is no quicker than this.
void Memory::scatter(const Places& places, Ir data, bool is_volatile) {
  const unsigned bits = Builder::bits_of(data);
  auto* operands = ir_.offset(context_.exchange, offsetof(Exchange, second));
  ir_.store(data, operands);
  for_each_place(places, [&](Ir lane, Ir pointer) {
    ir_.store(ir_.load(ir_.integer_type(bits), ir_.element(operands, lane, bits)), pointer, is_volatile);
  });
}

Ir Memory::through_runtime(const Access& access) {
  const auto& operands = access.value.operands;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    auto* lanes = values_.vector(operands[i]);
    ir_.store(i == 0 ? ir_.resized(lanes, 64) : lanes,
              ir_.offset(context_.exchange, i * sizeof(Exchange::first)));
  }
  if (access.site.space <= Space::Local) {
    ir_.store(context_.shared, ir_.offset(context_.exchange, offsetof(Exchange, shared)));
    ir_.store(context_.local, ir_.offset(context_.exchange, offsetof(Exchange, local)));
  }
  auto* succeeded =
      ir_.call(reinterpret_cast<const void*>(access_function(access.site)), ir_.integer_type(32),
               {context_.gang, ir_.number(access.value.immediate, 32), access.mask, context_.exchange});
  auto* next = ir_.add_block();
  ir_.branch(ir_.compare(LLVMIntNE, succeeded, 0UL), next, context_.on_fault, true);
  ir_.move_to(next);
  if (!access.site.reads) return nullptr;
  return ir_.load(ir_.integer_type(access.value.bits, layout_.lanes()),
                  ir_.offset(context_.exchange, offsetof(Exchange, second)));
}

}  // namespace outspan::cpu
