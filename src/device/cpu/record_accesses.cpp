// Whole structs are moved with wide accesses, and their fields parted or interleaved in registers.
#include <bit>

#include "device/cpu/memory.hpp"

namespace outspan::cpu {

void Memory::move_record(const Record& record, Ir mask) {
  const auto first = access_for(record.fields[0].access, mask);
  const auto& site = first.site;
  const auto index = values_.strided(first.index);
  const bool has_gaps = record.fields.size() < record.step;

  auto* is_fast = index.holds;
  if (site.writes) is_fast = ir_.both(is_fast, ir_.compare(LLVMIntEQ, mask, layout_.all_lanes()));
  std::vector<Ir> pointers;
  for (unsigned row = 0; row < index.firsts.size(); ++row) {
    for (const auto& [id, position] : record.fields) {
      const bool reads_on = site.reads && id == record.fields.back().access;
      const auto [pointer, in_bounds] = locate(access_for(id, mask), row, index.firsts[row],
                                               shapes_[first.index].stride * (layout_.width - 1),
                                               reads_on ? (record.step - 1 - position) * site.bytes : 0);
      if (position == 0) pointers.push_back(pointer);
      // Each site has a window of its own, which need not lie in the same copy of the array.
      auto* is_beside = ir_.compare(LLVMIntEQ, pointer, ir_.offset(pointers.back(), position * site.bytes));
      is_fast = ir_.both(is_fast, ir_.both(in_bounds, is_beside));
    }
  }
  prefetch_ahead(pointers, record.step * site.bytes);
  pointers.resize(layout_.rows, pointers[0]);

  const auto together = [&]() -> Ir {
    site.reads ? load_record(record, pointers) : store_record(record, pointers);
    return nullptr;
  };
  const auto apart = [&]() -> Ir {
    for (const auto& field : record.fields)
      keep(field.access, scattered(access_for(field.access, mask), true));
    return nullptr;
  };
  site.writes&& has_gaps && !can_spread(site) ? apart() : ir_.choose(is_fast, together, apart);
}

void Memory::load_record(const Record& record, const std::vector<Ir>& pointers) {
  const unsigned width = layout_.width, bits = program_[record.anchor].bits;
  std::vector<Ir> rows;
  for (auto* pointer : pointers)
    rows.push_back(ir_.load(ir_.integer_type(bits, record.step * width), pointer));
  for (const auto& field : record.fields) {
    auto parts = rows;
    for (auto*& part : parts)
      part = ir_.permute(part, width, [&](unsigned lane) { return lane * record.step + field.position; });
    keep(field.access, ir_.concatenate(std::move(parts)));
  }
}

void Memory::store_record(const Record& record, const std::vector<Ir>& pointers) {
  const unsigned width = layout_.width, step = record.step;
  const auto is_stored = [&](unsigned at) {
    return std::ranges::count(record.fields, at % step, &Record::Field::position);
  };
  for (unsigned row = 0; row < layout_.rows; ++row) {
    const auto row_of = [&](const Record::Field& field) {
      return ir_.slice(values_.vector(program_[field.access].operands[1]), row * width, width);
    };
    std::vector columns(std::bit_ceil(step), row_of(record.fields[0]));
    for (const auto& field : record.fields) columns[field.position] = row_of(field);
    auto* structs = ir_.permute(ir_.concatenate(std::move(columns)), width * step,
                                [&](unsigned at) { return at % step * width + at / step; });
    if (record.fields.size() == step) {
      ir_.store(structs, pointers[row]);
    } else {
      ir_.store_masked(structs, pointers[row], ir_.numbers(1, width * step, is_stored));
    }
  }
}

}  // namespace outspan::cpu
