#include "device/cpu/memory.hpp"

#include "device/cpu/runtime.hpp"

namespace outspan::cpu {

using namespace ptx;
using device::Mapping;

namespace {

/// Up to this many elements apart, one wide load and a permutation beat a gather.
constexpr std::int64_t kWidestStep = 4;

}  // namespace

void Memory::emit(ValueId access, Ir mask) {
  const auto& value = program_[access];
  const Access what{value, program_.sites[value.site()], mask};
  const bool is_uniform =
      std::ranges::all_of(value.operands, [&](ValueId id) { return shapes_[id].is_uniform(); });
  Ir result = nullptr;
  if (what.site.is_atomic() || what.site.space == Space::Unknown) {
    result = by_lanes(what);
  } else if (what.site.space == Space::Local) {
    result = local(what);
  } else {
    result = is_uniform ? uniform(what) : by_rows(what);
  }
  if (result == nullptr) return;
  if (shapes_[access].is_strided()) {
    values_.set(access, Strided{{result}});
  } else {
    values_.set(access, result);
  }
}

/// Finds the `bytes` bytes that start `before` bytes ahead of `address`, which is that row's first.
Memory::Located Memory::locate(const Access& access, Ir address, unsigned row, std::int64_t before,
                               std::uint64_t bytes) {
  const bool is_shared = access.site.space == Space::Shared;
  const auto field = [&](std::size_t offset, IrType type) {
    auto* sites = ir_.load(ir_.pointer_type(), ir_.offset(context_.invocation, offsetof(Invocation, sites)));
    return ir_.load(type, ir_.offset(sites, access.value.immediate * sizeof(Mapping) + offset));
  };
  auto* word = ir_.integer_type(64);
  auto* limit = values_.at_entry([&] {
    auto* size =
        is_shared
            ? ir_.resized(
                  ir_.load(ir_.integer_type(32), ir_.offset(context_.gang, offsetof(Gang, shared_bytes))), 64)
            : field(offsetof(Mapping, bytes), word);
    return ir_.intrinsic("llvm.usub.sat", {size, ir_.number(bytes - 1, 64)});
  });
  auto* offset = ir_.apply(LLVMSub, ir_.resized(address, 64), static_cast<std::uint64_t>(before));
  if (is_shared) {
    // The range covers every lane, and a wide load overshoots the last by less than a step.
    const auto& shape = shapes_[access.address()];
    const auto reach = std::max<std::int64_t>(std::abs(shape.stride), access.site.bytes);
    const bool is_proven =
        shape.is_strided() && shape.lowest >= 0 && shape.highest + reach <= program_.shared_bytes;
    // Added after widening, a constant becomes part of the instruction.
    if (const auto& sum = program_[access.address()]; sum.op == Op::Add && shape.is_strided()) {
      const auto constant = program_.constant(sum.operands[1]);
      if (const auto& rest = shapes_[sum.operands[0]]; constant && *constant >> 31 == 0 && rest.lowest >= 0) {
        offset = ir_.apply(LLVMAdd, ir_.resized(values_.strided(sum.operands[0]).first(row), 64),
                           *constant - static_cast<std::uint64_t>(before));
      }
    }
    return {ir_.offset(context_.shared, offset),
            is_proven ? ir_.number(1, 1) : ir_.compare(LLVMIntULT, offset, limit)};
  }
  offset =
      ir_.apply(LLVMSub, offset, values_.at_entry([&] { return field(offsetof(Mapping, logical), word); }));
  auto* start = values_.at_entry([&] { return field(offsetof(Mapping, address), ir_.pointer_type()); });
  return {ir_.offset(start, offset), ir_.compare(LLVMIntULT, offset, limit)};
}

Ir Memory::uniform(const Access& access) {
  auto* address = values_.strided(access.address()).first(0);
  const auto [pointer, in_bounds] = locate(access, address, 0, 0, access.site.bytes);
  ir_.choose(
      in_bounds, [] { return nullptr; },
      [&] {
        call_runtime(access, address, ir_.number(1, kMostLanes));
        ir_.jump(context_.on_fault);
        ir_.move_to(ir_.add_block());
        return nullptr;
      });
  if (access.site.reads)
    return ir_.load(ir_.integer_type(access.value.bits), pointer, access.site.is_volatile);
  ir_.store(values_.strided(access.value.operands[1]).first(0), pointer, access.site.is_volatile);
  return nullptr;
}

Ir Memory::by_rows(const Access& access) {
  const auto& shape = shapes_[access.address()];
  const std::int64_t bytes = access.site.bytes;
  const auto stride = shape.is_strided() && layout_.width > 1 ? shape.stride : bytes;
  const auto step = stride / bytes;
  const bool has_fast_path =
      stride % bytes == 0 && (access.site.reads ? step >= -1 && step <= kWidestStep : std::abs(step) == 1);
  if (!has_fast_path) return by_lanes(access);

  Strided address;
  if (shape.is_strided()) {
    address = values_.strided(access.address());
  } else {  // Unproven, but often contiguous all the same.
    auto* lanes = values_.vector(access.address());
    for (unsigned row = 0; row < layout_.rows; ++row)
      address.firsts.push_back(ir_.extract(lanes, ir_.number(std::uint64_t{row} * layout_.width, 32)));
    auto* differences = ir_.apply(LLVMXor, lanes, values_.spread(address.firsts, stride));
    address.holds = ir_.compare(LLVMIntEQ, ir_.intrinsic("llvm.vector.reduce.or", {differences}), 0UL);
  }
  auto* is_fast = address.holds;
  std::vector<Ir> pointers;
  for (auto* first : address.firsts) {
    const auto extent = step == 0 ? bytes : std::abs(stride) * layout_.width;
    const auto [pointer, in_bounds] =
        locate(access, first, static_cast<unsigned>(pointers.size()), step < 0 ? extent - bytes : 0, extent);
    pointers.push_back(pointer);
    is_fast = ir_.both(is_fast, in_bounds);
  }
  if (step == 1 && access.site.space == Space::Argument && access.site.reads) prefetch(access, pointers);
  pointers.resize(layout_.rows, pointers[0]);
  const auto fast = [&]() -> Ir {
    if (access.site.writes) return store_rows(access, pointers, step), nullptr;
    std::vector<Ir> rows(pointers.size());
    std::ranges::transform(pointers, rows.begin(),
                           [&](Ir pointer) { return load_row(access, pointer, step); });
    return ir_.concatenate(std::move(rows));
  };
  return ir_.choose(is_fast, fast, [&] { return by_lanes(access); });
}

void Memory::begin_loop(LoopId loop) {
  for (const auto& site : program_.sites) {
    if (site.space != Space::Argument || !site.reads ||
        program_.blocks[program_[site.value].block].loop != loop)
      continue;
    slots_.clear(last_places_[site.value] = slots_.add(ir_.integer_type(64)));
  }
}

/// Groups that take turns read memory in bursts with jumps between them, which the processor does not
/// foresee. In a loop, the next jump should be like the last one. Elsewhere the next gang goes on where this
/// one ends.
void Memory::prefetch(const Access& access, const std::vector<Ir>& pointers) {
  Ir jump = nullptr;
  if (const auto last = last_places_.find(access.site.value); last != last_places_.end()) {
    auto* place = ir_.cast(LLVMPtrToInt, pointers[0], ir_.integer_type(64));
    jump = ir_.apply(LLVMSub, place, slots_.read(last->second));
    slots_.write(last->second, place);
  } else if (program_.blocks[access.value.block].loop == kNoLoop && program_.uses(Op::Barrier)) {
    jump = values_.at_entry([&] {
      auto* blocks = ir_.load(ir_.integer_type(32), ir_.offset(context_.gang, offsetof(Gang, blocks)));
      return ir_.apply(LLVMMul, blocks, std::uint64_t{layout_.block[0]} * access.site.bytes);
    });
  } else {
    return;
  }
  for (auto* pointer : pointers) {
    for (std::uint64_t at = 0; at < std::uint64_t{layout_.width} * access.site.bytes; at += kCacheLine) {
      ir_.intrinsic("llvm.prefetch", {ir_.offset(ir_.offset(pointer, jump), at), ir_.number(0, 32),
                                      ir_.number(2, 32), ir_.number(1, 32)});
    }
  }
}

/// Masked lanes are read too, which is harmless as they are in bounds.
Ir Memory::load_row(const Access& access, Ir pointer, std::int64_t step) {
  const unsigned width = layout_.width, spacing = static_cast<unsigned>(std::abs(step));
  auto* loaded =
      ir_.load(ir_.integer_type(access.value.bits, spacing * width), pointer, access.site.is_volatile);
  if (step == 0) return ir_.splat(loaded, width);
  if (step == 1) return loaded;
  return ir_.permute(loaded, width,
                     [&](unsigned lane) { return step < 0 ? width - 1 - lane : lane * spacing; });
}

void Memory::blend(Ir vector, Ir pointer, Ir lanes) {
  ir_.store(ir_.select(lanes, vector, ir_.load(LLVMTypeOf(vector), pointer)), pointer);
}

void Memory::store_rows(const Access& access, const std::vector<Ir>& pointers, std::int64_t step) {
  const unsigned width = layout_.width;
  const auto each_row = [&](const std::function<void(Ir, Ir, Ir)>& store) -> Ir {
    auto *data = values_.vector(access.value.operands[1]),
         *lanes = ir_.from_mask(access.mask, layout_.lanes());
    for (unsigned row = 0; row < layout_.rows; ++row) {
      const auto source = [&](unsigned lane) { return row * width + (step < 0 ? width - 1 - lane : lane); };
      store(ir_.permute(data, width, source), pointers[row], ir_.permute(lanes, width, source));
    }
    return nullptr;
  };
  const auto whole = [&] {
    return each_row([&](Ir data, Ir pointer, Ir) { ir_.store(data, pointer, access.site.is_volatile); });
  };
  const auto partial = [&] {
    // Only this thread touches its block's shared memory, so other lanes' bytes can be written back.
    if (access.site.space == Space::Shared)
      return each_row([&](Ir data, Ir pointer, Ir lanes) { blend(data, pointer, lanes); });
    if (access.site.bytes < 4) return by_lanes(access);
    return each_row([&](Ir data, Ir pointer, Ir lanes) {
      ir_.intrinsic("llvm.masked.store", {data, pointer, ir_.number(1, 32), lanes},
                    {LLVMTypeOf(data), ir_.pointer_type()});
    });
  };
  ir_.choose(ir_.compare(LLVMIntEQ, access.mask, layout_.all_lanes()), whole, partial);
}

/// When all lanes use one offset, each of its words is one vector.
Ir Memory::local(const Access& access) {
  const unsigned bytes = access.site.bytes, lanes = layout_.lanes();
  if (!shapes_[access.address()].is_uniform() || bytes < 4 || bytes > program_.local_bytes)
    return by_lanes(access);
  auto* offset = values_.strided(access.address()).first(0);
  auto* is_fast = ir_.both(ir_.compare(LLVMIntULE, offset, program_.local_bytes - bytes),
                           ir_.compare(LLVMIntEQ, ir_.apply(LLVMAnd, offset, bytes - 1), 0UL));
  const auto fast = [&] {
    auto* whole =
        access.site.reads ? ir_.number(0, bytes * 8, lanes) : values_.vector(access.value.operands[1]);
    for (std::uint64_t at = 0; at < bytes; at += 4) {
      auto* pointer = ir_.offset(context_.local, ir_.apply(LLVMMul, ir_.apply(LLVMAdd, offset, at), lanes));
      if (access.site.reads) {
        auto* word = ir_.resized(ir_.load(ir_.integer_type(32, lanes), pointer), bytes * 8);
        whole = ir_.apply(LLVMOr, whole, ir_.apply(LLVMShl, word, at * 8));
      } else {
        blend(ir_.resized(ir_.apply(LLVMLShr, whole, at * 8), 32), pointer,
              ir_.from_mask(access.mask, lanes));
      }
    }
    return access.site.reads ? whole : nullptr;
  };
  return ir_.choose(is_fast, fast, [&] { return by_lanes(access); });
}

Ir Memory::by_lanes(const Access& access) {
  for (std::size_t i = 1; i < access.value.operands.size(); ++i)
    ir_.store(values_.vector(access.value.operands[i]),
              ir_.offset(context_.exchange, i * sizeof(Exchange::first)));
  call_runtime(access, values_.vector(access.address()), access.mask);
  if (!access.site.reads) return nullptr;
  return ir_.load(ir_.integer_type(access.value.bits, layout_.lanes()),
                  ir_.offset(context_.exchange, offsetof(Exchange, second)));
}

void Memory::call_runtime(const Access& access, Ir addresses, Ir mask) {
  ir_.store(ir_.resized(addresses, 64), context_.exchange);
  if (access.site.space <= Space::Local) {
    ir_.store(context_.shared, ir_.offset(context_.exchange, offsetof(Exchange, shared)));
    ir_.store(context_.local, ir_.offset(context_.exchange, offsetof(Exchange, local)));
  }
  auto* succeeded =
      ir_.call(reinterpret_cast<const void*>(access_function(access.site)), ir_.integer_type(32),
               {context_.gang, ir_.number(access.value.immediate, 32), mask, context_.exchange});
  auto* next = ir_.add_block();
  ir_.branch(ir_.compare(LLVMIntNE, succeeded, 0UL), next, context_.on_fault, true);
  ir_.move_to(next);
}

}  // namespace outspan::cpu
