#include "device/cpu/memory.hpp"

#include "device/cpu/processor.hpp"
#include "device/cpu/runtime.hpp"
#include "ptx/fold.hpp"

namespace outspan::cpu {

using namespace ptx;

Memory::Memory(Builder& ir, Slots& slots, Values& values, const Program& program, const Shapes& shapes,
               const GroupContext& context)
    : ir_(ir),
      slots_(slots),
      values_(values),
      program_(program),
      layout_(shapes.layout()),
      shapes_(shapes),
      context_(context),
      used_(program.used_values()),
      records_(find_records(program, shapes)) {}

bool Memory::can_mask_accesses(const Site& site) { return site.bytes >= 4 || processor().has("avx512bw"); }

/// Whether masked stores are quick enough to write elements that lie apart.
bool Memory::can_spread(const Site& site) { return processor().has("avx512f") && can_mask_accesses(site); }

Memory::Access Memory::access_for(ValueId id, Ir mask) const {
  const auto& site = program_.sites[program_[id].site()];
  return {Indexing::of(program_, site), id, program_[id], site, mask};
}

void Memory::emit(ValueId id, Ir mask) {
  if (const auto record = records_.find(id); record != records_.end()) {
    if (record->second.anchor == id) move_record(record->second, mask);
    return;
  }
  const auto access = access_for(id, mask);
  const auto& site = access.site;
  const auto& shape = shapes_[access.index];
  Ir result = nullptr;
  if (site.is_atomic()) {
    result = atomic(access);
  } else if (site.space == Space::Local) {
    result = local(access);
  } else if (shapes_[access.value.operands[0]].is_uniform() && shape.is_uniform() &&
             site.space != Space::Unknown) {
    result = uniform(access);
  } else if (shape.is_strided()) {
    result = by_rows(access, shape.stride);
  } else if (result = read_ahead(access); result == nullptr) {
    // Unproven, but often contiguous all the same.
    result = site.bytes % access.scale == 0
                 ? by_rows(access, static_cast<std::int64_t>(site.bytes / access.scale))
                 : scattered(access, false);
  }
  keep(id, result);
}

void Memory::keep(ValueId id, Ir result) {
  if (result == nullptr) return;
  if (shapes_[id].is_strided()) {
    values_.set(id, Strided{{result}});
  } else {
    values_.set(id, Builder::lanes_of(result) == 0 ? ir_.splat(result, layout_.lanes()) : result);
  }
}

Ir Memory::window_field(const Access& access, std::size_t offset, IrType type) {
  return ir_.load(type, ir_.offset(context_.windows, access.value.immediate * sizeof(Window) + offset));
}

Memory::Reach Memory::reach_of(const Access& access) {
  const auto starts_in = [&](Ir bytes) {
    return ir_.intrinsic("llvm.usub.sat", {ir_.resized(bytes, 64), ir_.number(access.site.bytes - 1, 64)});
  };
  if (access.site.space == Space::Shared)
    return {ir_.number(0, 32), starts_in(context_.shared_bytes), context_.shared};
  if (access.site.space == Space::Local)
    return {ir_.number(0, 32), starts_in(ir_.number(program_.local_bytes, 64)), context_.local};
  return {window_field(access, offsetof(Window, lowest), ir_.integer_type(program_[access.index].bits)),
          window_field(access, offsetof(Window, count), ir_.integer_type(64)),
          window_field(access, offsetof(Window, first), ir_.pointer_type())};
}

/// Finds the lowest place of a row whose indices run from `index` over `span`, and tells whether the row and
/// `overshoot` more bytes are in bounds.
Memory::Located Memory::locate(const Access& access, unsigned row, Ir index, std::int64_t span,
                               std::uint64_t overshoot) {
  const auto reach = reach_of(access);
  const auto before = static_cast<std::uint64_t>(std::min<std::int64_t>(span, 0));
  const auto extent = static_cast<std::uint64_t>(std::abs(span)) + divide_up(overshoot, access.scale);
  auto* steps = ir_.resized(ir_.apply(LLVMSub, ir_.apply(LLVMAdd, index, before), reach.lowest), 64);
  auto* in_bounds = Builder::bits_of(index) < 64
                        ? ir_.compare(LLVMIntULT, ir_.apply(LLVMAdd, steps, extent), reach.count)
                        : ir_.compare(LLVMIntULT, steps,
                                      ir_.intrinsic("llvm.usub.sat", {reach.count, ir_.number(extent, 64)}));
  if (const auto& shape = shapes_[access.index]; access.site.space == Space::Shared && shape.is_strided()) {
    if (shape.lowest >= 0 && shape.highest + access.site.bytes + overshoot <= program_.shared_bytes)
      in_bounds = ir_.number(1, 1);
    // Added after widening, a constant becomes part of the instruction.
    if (const auto& sum = program_[access.index]; sum.op == Op::Add) {
      const auto constant = program_.constant(sum.operands[1]);
      if (constant && *constant >> 31 == 0 && shapes_[sum.operands[0]].lowest >= 0)
        steps = ir_.apply(LLVMAdd, ir_.resized(values_.strided(sum.operands[0]).first(row), 64),
                          *constant + before);
    }
  }
  if (access.site.is_packed) {
    const auto packed = locate_packed(access, reach.first, steps, extent * access.scale + access.site.bytes);
    return {packed.pointer, ir_.both(in_bounds, packed.in_bounds)};
  }
  return {ir_.offset(reach.first, ir_.apply(LLVMMul, steps, access.scale)), in_bounds};
}

Ir Memory::uniform(const Access& access) {
  const auto [pointer, in_bounds] = locate(access, 0, values_.strided(access.index).first(0), 0, 0);
  stop_unless_none(access, ir_.select(in_bounds, ir_.number(0, kMostLanes), access.mask), nullptr);
  if (access.site.reads)
    return ir_.load(ir_.integer_type(access.value.bits), pointer, access.site.is_volatile);
  ir_.store(values_.lane(access.value.operands[1], ir_.first_lane(access.mask)), pointer,
            access.site.is_volatile);
  return nullptr;
}

/// `stride` is the index's, proven or guessed.
Ir Memory::by_rows(const Access& access, std::int64_t stride) {
  const auto& site = access.site;
  const std::int64_t bytes = site.bytes;
  const bool is_proven = shapes_[access.index].is_strided();
  const auto distance =
      std::abs(stride) > kWidestStep * bytes ? -2 * bytes : stride * static_cast<std::int64_t>(access.scale);
  const auto step = layout_.width == 1 ? 1 : distance / bytes;
  const bool has_rows = (layout_.width == 1 || distance % bytes == 0) && step >= -1 && step <= kWidestStep &&
                        (site.reads || std::abs(step) == 1 || (step > 1 && can_spread(site)));
  if (!has_rows) {
    auto* ahead = read_ahead(access);
    return ahead != nullptr ? ahead : scattered(access, false);
  }

  Strided index;
  if (is_proven) {
    index = values_.strided(access.index);
  } else {
    auto* lanes = values_.vector(access.index);
    for (unsigned row = 0; row < layout_.rows; ++row)
      index.firsts.push_back(ir_.extract(lanes, ir_.number(std::uint64_t{row} * layout_.width, 32)));
    auto* strays = ir_.to_mask(ir_.compare(LLVMIntNE, lanes, values_.spread(index.firsts, stride)));
    index.holds = ir_.compare(LLVMIntEQ, ir_.apply(LLVMAnd, strays, access.mask), 0UL);
  }
  auto* is_fast = index.holds;
  auto* is_whole = ir_.compare(LLVMIntEQ, access.mask, layout_.all_lanes());
  if (site.writes && (step > 1 || (!can_mask_accesses(site) && site.space != Space::Shared)))
    is_fast = ir_.both(is_fast, is_whole);
  std::vector<Ir> pointers;
  for (auto* first : index.firsts) {
    const auto [pointer, in_bounds] =
        locate(access, static_cast<unsigned>(pointers.size()), first, stride * (layout_.width - 1),
               site.reads && step > 1 ? distance - bytes : 0);
    pointers.push_back(pointer);
    is_fast = ir_.both(is_fast, in_bounds);
  }
  if (step == 1 && site.space == Space::Argument && site.reads) prefetch(access, pointers);
  if (step > 1 && site.space == Space::Argument) prefetch_ahead(pointers, distance);
  pointers.resize(layout_.rows, pointers[0]);
  const auto fast = [&]() -> Ir {
    if (site.writes) return store_rows(access, pointers, step), nullptr;
    std::vector<Ir> rows(pointers.size());
    std::ranges::transform(pointers, rows.begin(),
                           [&](Ir pointer) { return load_row(access, pointer, step); });
    return ir_.concatenate(std::move(rows));
  };
  const bool can_mask = is_proven && step == 1 && layout_.width > 1 && can_mask_accesses(site) &&
                        !site.is_volatile && site.space != Space::Unknown && !site.is_packed;
  return ir_.choose(
      is_fast, fast,
      [&] { return can_mask ? at_edge(access, index) : scattered(access, is_proven && !site.is_packed); },
      is_proven);
}

/// For contiguous rows whose idle lanes may be out of bounds.
Ir Memory::at_edge(const Access& access, const Strided& index) {
  const auto reach = reach_of(access);
  const auto places = checked_places(access, reach);
  const auto masked = [&]() -> Ir {
    auto* lanes = ir_.from_mask(access.mask, layout_.lanes());
    std::vector<Ir> rows;
    for (unsigned row = 0; row < layout_.rows; ++row) {
      const auto part = [&](Ir vector) { return ir_.slice(vector, row * layout_.width, layout_.width); };
      auto* steps = ir_.resized(ir_.apply(LLVMSub, index.first(row), reach.lowest), 64, true);
      auto* pointer = ir_.offset(reach.first, ir_.apply(LLVMMul, steps, access.scale));
      if (access.site.reads) rows.push_back(ir_.load_masked(access.value.bits, pointer, part(lanes)));
      if (access.site.writes)
        ir_.store_masked(part(values_.vector(access.value.operands[1])), pointer, part(lanes));
    }
    return rows.empty() ? nullptr : ir_.concatenate(std::move(rows));
  };
  // A row may start before the window, so its steps are signed.
  const bool is_short = access.site.space == Space::Shared || Builder::bits_of(reach.lowest) == 64;
  return ir_.choose(
      is_short ? index.holds : ir_.both(index.holds, ir_.compare(LLVMIntULT, reach.count, 1UL << 31)), masked,
      [&] { return move(access, places, nullptr); });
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
    for (std::uint64_t at = 0; at < std::uint64_t{layout_.width} * access.site.bytes; at += kCacheLine)
      ir_.prefetch(ir_.offset(ir_.offset(pointer, jump), at));
  }
}

/// A wide access touches its lines in no order, which hides the stream from the processor.
void Memory::prefetch_ahead(const std::vector<Ir>& pointers, std::uint64_t bytes_per_lane) {
  constexpr std::uint64_t kDistance = 2048;
  for (auto* pointer : pointers) {
    for (std::uint64_t at = 0; at < layout_.width * bytes_per_lane; at += kCacheLine)
      ir_.prefetch(ir_.offset(pointer, kDistance + at));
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
  const auto& site = access.site;
  const unsigned width = layout_.width, spacing = static_cast<unsigned>(std::abs(step));
  const auto each_row = [&](const std::function<void(Ir, Ir, Ir)>& store) -> Ir {
    auto *data = values_.vector(access.value.operands[1]),
         *lanes = ir_.from_mask(access.mask, layout_.lanes());
    for (unsigned row = 0; row < layout_.rows; ++row) {
      const auto source = [&](unsigned at) {
        return row * width + (step < 0 ? width - 1 - at : at / spacing);
      };
      store(ir_.permute(data, width * spacing, source), pointers[row], ir_.permute(lanes, width, source));
    }
    return nullptr;
  };
  if (step > 1) {  // Starting where the instruction's first element does keeps the stores aligned.
    const unsigned lead = site.lead / site.bytes % spacing;
    auto* own = ir_.numbers(1, width * spacing, [&](unsigned at) { return at % spacing == lead ? 1 : 0; });
    each_row([&](Ir data, Ir pointer, Ir) {
      ir_.store_masked(data, ir_.offset(pointer, -std::uint64_t{lead} * site.bytes), own);
    });
    return;
  }
  const auto whole = [&] {
    return each_row([&](Ir data, Ir pointer, Ir) { ir_.store(data, pointer, site.is_volatile); });
  };
  const auto partial = [&] {
    return each_row([&](Ir data, Ir pointer, Ir lanes) {
      // Only this thread touches its block's shared memory, so other lanes' bytes can be written back.
      site.space == Space::Shared ? blend(data, pointer, lanes) : ir_.store_masked(data, pointer, lanes);
    });
  };
  const bool may_be_partial = site.space == Space::Shared || can_mask_accesses(site);
  may_be_partial ? ir_.choose(ir_.compare(LLVMIntEQ, access.mask, layout_.all_lanes()), whole, partial)
                 : whole();
}

/// The lanes' words are interleaved, so when all lanes use one offset, each of its words is one vector.
Ir Memory::local(const Access& access) {
  const unsigned bytes = access.site.bytes, lanes = layout_.lanes(), part_bits = std::min(bytes, 4U) * 8;
  const bool is_uniform = shapes_[access.index].is_uniform();
  auto places = checked_places(access, reach_of(access));
  auto* offset = is_uniform ? values_.strided(access.index).first(0) : places.steps;
  auto *row = ir_.apply(LLVMMul, ir_.apply(LLVMAnd, offset, ~3UL), lanes),
       *byte = ir_.apply(LLVMAnd, offset, 3);
  if (!is_uniform)
    places.steps = ir_.apply(LLVMAdd, ir_.apply(LLVMAdd, row, byte),
                             ir_.numbers(32, lanes, [](unsigned lane) { return 4 * lane; }));
  auto* shift =
      is_uniform && bytes < 4 ? ir_.splat(ir_.apply(LLVMMul, byte, 8), lanes) : ir_.number(0, 32, lanes);

  auto* whole =
      access.site.reads ? ir_.number(0, bytes * 8, lanes) : values_.vector(access.value.operands[1]);
  for (std::uint64_t at = 0; at < bytes; at += 4) {
    places.first = ir_.offset(context_.local, at * lanes);
    auto* pointer = is_uniform ? ir_.offset(places.first, row) : nullptr;
    auto* words = is_uniform ? ir_.load(ir_.integer_type(32, lanes), pointer) : nullptr;
    if (access.site.reads) {
      auto* part = is_uniform ? ir_.resized(ir_.apply(LLVMLShr, words, shift), part_bits)
                              : gather(places, part_bits, ir_.number(0, 64), false);
      whole = ir_.apply(LLVMOr, whole, ir_.apply(LLVMShl, ir_.resized(part, bytes * 8), at * 8));
    } else if (auto* part = ir_.resized(ir_.apply(LLVMLShr, whole, at * 8), part_bits); is_uniform) {
      auto* kept =
          ir_.apply(LLVMAnd, words,
                    ir_.negation(ir_.apply(LLVMShl, ir_.number_like(words, all_ones(part_bits)), shift)));
      auto* merged = ir_.apply(LLVMOr, kept, ir_.apply(LLVMShl, ir_.resized(part, 32), shift));
      ir_.store(ir_.select(ir_.from_mask(access.mask, lanes), merged, words), pointer);
    } else {
      scatter(places, part, false);
    }
  }
  return access.site.reads ? whole : nullptr;
}

}  // namespace outspan::cpu
