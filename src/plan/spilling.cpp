// How a process's host memory is kept within its budget.
#include "plan/residency.hpp"

namespace outspan {
namespace {

Region whole_huge_pages(const Region& pages) {
  Region whole;
  for (const auto range : pages.ranges()) {
    whole.add(range.clipped_to(
        {round_up(range.begin, kHugePageBytes), range.end / kHugePageBytes * kHugePageBytes}));
  }
  return whole;
}

}  // namespace

void Residency::add_claims(HostBudget::Claims& claims, WorkerId process, ArrayId array,
                           const ArrayFootprint& footprint) const {
  const auto& state = arrays_.at(array);
  const auto add = [&](WorkerId host, const Region& touched, const Region& written) {
    auto& claim = claims[host][array];
    claim.touched.add(generous_pages(touched, state.bytes, cluster_.host_bytes(host)));
    claim.written.add(generous_pages(written, state.bytes, cluster_.host_bytes(host)));
  };
  add(cluster_.host_of(process), footprint.touched(), footprint.writes);
  if (state.in_file.empty() || (keeps_file(array) && host_copy(process, array).sees_file)) return;
  const auto unread = with_pages_filled(footprint.needed()) & state.in_file;
  if (!unread.empty()) add(kController, unread, keeps_file(array) ? Region() : unread);
}

void Residency::reserve(const NeedsDisk& need) {
  step::Reserve order;
  std::vector<StepId> after;
  for (const auto& [array, pages] : need.pages) {
    order.parts.push_back({array, pages.strips()});
    std::ranges::copy(declaration(need.process, array), std::back_inserter(after));
    if (const auto earlier = host_copy(need.process, array).reserved) after.push_back(*earlier);
  }
  const auto id = steps_.add(need.process, std::move(order), {}, std::move(after));
  for (const auto array : std::views::keys(need.pages)) host_copy(need.process, array).reserved = id;
}

std::vector<Region> Residency::in_windows(WorkerId process, const Region& bytes) const {
  if (bytes.empty()) return {};
  if (!budget_.is_tight(cluster_.host_of(process))) return {bytes};
  const auto window = window_bytes(cluster_.host_bytes(process));
  std::vector<Region> windows;
  std::uint64_t room = 0;
  const auto add = [&](const Strip& strip, std::uint64_t cost) {
    if (cost > room || windows.empty()) windows.emplace_back(), room = window;
    windows.back().add_strip(strip);
    room -= std::min(room, cost);
  };
  const auto add_row = [&](ByteRange rest) {
    while (!rest.empty()) {
      const ByteRange part{rest.begin, std::min(rest.end, round_up(rest.begin + 1, window))};
      add(Strip::of(part), round_up(part.end, kPageBytes) - part.begin / kPageBytes * kPageBytes);
      rest.begin = part.end;
    }
  };
  for (const auto& strip : bytes.strips()) {
    const auto rows = strip.rows == 1 ? 0 : window / paged_width(strip);
    for (std::uint64_t row = 0; row < strip.rows; row += std::max<std::uint64_t>(rows, 1)) {
      if (const auto count = std::min(rows, strip.rows - row); count > 1) {
        add({Strip::of(strip.row(row)).begin, strip.width, strip.pitch, count}, count * paged_width(strip));
      } else {
        add_row(strip.row(row));
      }
    }
  }
  return windows;
}

Region Residency::in_memory(WorkerId process, ArrayId array, const Region& bytes) const {
  const auto& copy = host_copy(process, array);
  auto held = bytes & copy.valid;
  held.add(bytes & arrays_.at(array).pristine);
  return held - copy.absent;
}

Residency::Layout Residency::lay_out(WorkerId host, const HostUses& uses, bool is_tight) const {
  const auto capacity = cluster_.host_bytes(host);
  Layout generous, sparse{.is_sparse = true};
  std::uint64_t bytes = 0;
  for (const auto& use : uses) {
    const auto touched = use.footprint.touched();
    generous.pages[use.array].add(generous_pages(touched, arrays_.at(use.array).bytes, capacity));
    bytes += touched.bytes();
  }
  const auto is_fair = [&](std::uint64_t least) {
    return bytes_of(generous.pages) <= std::min(least + least / 4 + capacity / 16, capacity);
  };
  if (!is_tight || is_fair(bytes)) return generous;
  for (const auto& use : uses) sparse.pages[use.array].add(pages_of(use.footprint.touched()));
  return is_fair(bytes_of(sparse.pages)) ? generous : sparse;
}

std::uint64_t Residency::bytes_to_hold(WorkerId process, const HostUses& uses) const {
  return cache(process).bytes_with_pinned(lay_out(cluster_.host_of(process), uses, true).pages);
}

Residency::Layout Residency::occupy(WorkerId host, const HostUses& uses) {
  auto layout = lay_out(host, uses, budget_.is_tight(host));
  auto fresh = cache(host).admit(layout.pages);
  for (const auto& [array, pages] : cache(host).choose_victims()) evict_pages(host, array, pages);
  if (!fresh.empty()) note_level(host);
  for (const auto& use : uses) {
    const auto own = fresh.extract(use.array);
    make_ready(host, use, layout, own ? own.mapped() : Region());
    restore(host, use, layout);
  }
  return layout;
}

/// Whatever touches the fresh pages first comes after the steps that have made room for them. Huge pages
/// halve the cost of that touch, and speed up every later one.
void Residency::make_ready(WorkerId host, const HostUse& use, const Layout& layout, const Region& fresh) {
  auto& copy = host_copy(host, use.array);
  const auto& pages = layout.pages.at(use.array);
  auto after = cache(host).take(fresh.bytes(), steps_);
  Region huge;
  if (host == kController && use.is_thorough && pages.bytes() >= kHugePageBytes)
    huge = whole_huge_pages(pages) - copy.huge;
  const bool turns_sparse =
      host != kController && layout.is_sparse && !copy.is_sparse && use.footprint.touched().has_strips();
  if (after.empty() && huge.empty() && !turns_sparse) return;
  copy.huge.add(huge);
  copy.is_sparse |= turns_sparse;
  std::ranges::copy(declaration(host, use.array), std::back_inserter(after));
  steps_.add(host, step::Occupy{use.array, huge.ranges(), turns_sparse},
             {{copy.history, huge - fresh}, {copy.history, fresh, true}}, std::move(after));
}

void Residency::restore(WorkerId host, const HostUse& use, const Layout& layout) {
  auto& copy = host_copy(host, use.array);
  if (copy.absent.empty()) return;
  const auto& footprint = use.footprint;
  const auto loaded = pages_of(layout.reach(footprint.touched())) & copy.absent;
  const auto pages = pages_of((loaded & copy.spilled) - (footprint.overwrites - footprint.reads)) & loaded;
  copy.absent.remove(loaded);
  if (pages.empty()) return;
  steps_.add(host, step::Restore{{use.array, pages.strips()}}, {{copy.history, pages, true}});
  statistics_.bytes_from_disk += pages.bytes();
}

/// A network adapter or a GPU that has locked a page would go on using it after it was given back.
void Residency::let_go_of(WorkerId host, ArrayId array) {
  auto& copy = host_copy(host, array);
  const std::vector<StepList::Access> all{{copy.history, arrays_.at(array).pages(), true}};
  if (const auto exposure = std::exchange(copy.exposed, std::nullopt))
    steps_.add(host, step::Withdraw{*exposure}, all, {*exposure});
  if (std::exchange(copy.may_be_locked, false)) {
    const auto worker = host == kController ? WorkerId{} : host;
    steps_.add(worker, step::Unpin{array}, all, declaration(worker, array));
    copy.was_unpinned = true;
  }
  copy.was_evicted = true;
}

void Residency::evict_pages(WorkerId host, ArrayId array, const Region& pages) {
  let_go_of(host, array);
  auto& copy = host_copy(host, array);
  const auto unsaved = pages & copy.unsaved;
  const auto spilled = (pages_of(unsaved) & pages) - copy.absent;
  const auto id = steps_.add(host, step::Evict{array, pages.ranges(), spilled.ranges()},
                             {{copy.history, pages, true}}, declaration(host, array));
  cache(host).give_back(id, pages.bytes(), steps_);
  statistics_.bytes_to_disk += spilled.bytes();
  copy.unsaved.remove(unsaved);
  copy.spilled.add(unsaved);
  copy.absent.add(pages_of(pages & copy.spilled) & pages);
  copy.valid.remove(pages - copy.spilled);
  for (const auto range : pages.ranges())
    copy.huge.remove(
        ByteRange{range.begin / kHugePageBytes * kHugePageBytes, round_up(range.end, kHugePageBytes)});
}

}  // namespace outspan
