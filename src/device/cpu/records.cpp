#include "device/cpu/records.hpp"

#include <algorithm>

#include "device/cpu/windows.hpp"

namespace outspan::cpu {
namespace {

using namespace ptx;

/// Accesses whose addresses differ only by constants. Different fields of it never overlap, so its loads may
/// move up past its stores.
struct Family {
  Indexing indexing;
  const Site* model;
  unsigned step;
  std::map<std::int64_t, ValueId> loads, stores;  // by their offset from the first one, in elements
  std::int64_t lowest = 0, highest = 0;

  bool admit(const Site& site, const Indexing& other) {
    const auto bytes = static_cast<std::int64_t>(other.constant - indexing.constant);
    if (other.index != indexing.index || other.pointer != indexing.pointer || other.scale != indexing.scale ||
        other.is_signed != indexing.is_signed || site.bytes != model->bytes || bytes % site.bytes != 0)
      return false;
    const auto at = bytes / site.bytes;
    if (at <= highest - step || at >= lowest + step || stores.contains(at)) return false;
    if (!(site.writes ? stores : loads).emplace(at, site.value).second) return false;
    lowest = std::min(lowest, at), highest = std::max(highest, at);
    return true;
  }
};

class Finder {
public:
  Finder(const Program& program, const Shapes& shapes) : program_(program), shapes_(shapes) {}

  std::map<ValueId, Record> run() && {
    for (const auto& block : program_.blocks) {
      for (const auto id : block.body) visit(program_[id]);
      close_unless([](const Family&) { return false; });
    }
    return std::move(records_);
  }

private:
  void visit(const Value& value) {
    if (is_pure(value.op)) return;
    const auto* site = accesses_memory(value.op) ? &program_.sites[value.site()] : nullptr;
    if (site == nullptr || site->is_volatile || site->is_atomic())
      return close_unless([](const Family&) { return false; });
    if (!site->may_touch_arrays()) return;
    const auto indexing = Indexing::of(program_, *site);
    const auto step = step_of(*site, indexing);
    bool is_admitted = false;
    close_unless([&](Family& family) {
      if (step != 0 && !is_admitted && family.admit(*site, indexing)) return is_admitted = true;
      return site->reads && family.stores.empty();
    });
    if (step != 0 && !is_admitted) open_.emplace_back(Family{indexing, site, step}).admit(*site, indexing);
  }

  /// 0 unless the lanes are a few elements apart.
  unsigned step_of(const Site& site, const Indexing& indexing) const {
    const auto& shape = shapes_[indexing.index];
    const std::int64_t widest = kWidestStep * site.bytes;
    if (site.space != Space::Argument || !shape.is_strided() || shape.stride <= 0 || shape.stride > widest)
      return 0;
    const auto distance = shape.stride * static_cast<std::int64_t>(indexing.scale);
    return distance <= widest && distance % site.bytes == 0 ? distance / site.bytes : 0;
  }

  void close_unless(const auto& stays_open) {
    std::vector<Family> kept;
    for (auto& family : open_) {
      if (stays_open(family)) {
        kept.push_back(std::move(family));
      } else {
        add(family.loads, family.step, false);
        add(family.stores, family.step, true);
      }
    }
    open_ = std::move(kept);
  }

  void add(const std::map<std::int64_t, ValueId>& accesses, unsigned step, bool are_stores) {
    if (accesses.size() < 2) return;
    Record record{.anchor = accesses.begin()->second, .step = step};
    for (const auto& [at, id] : accesses) {
      record.fields.push_back({id, static_cast<unsigned>(at - accesses.begin()->first)});
      record.anchor = are_stores ? std::max(record.anchor, id) : std::min(record.anchor, id);
    }
    for (const auto& field : record.fields) records_.emplace(field.access, record);
  }

  const Program& program_;
  const Shapes& shapes_;
  std::vector<Family> open_;
  std::map<ValueId, Record> records_;
};

}  // namespace

std::map<ValueId, Record> find_records(const Program& program, const Shapes& shapes) {
  if (shapes.layout().width == 1) return {};
  return Finder(program, shapes).run();
}

}  // namespace outspan::cpu
