#include "base/region.hpp"

#include <utility>

namespace outspan {

struct Region::Pattern {
  std::uint64_t pitch = 0;
  std::vector<ByteRange> columns;  // ascending, and no two touch
  std::uint64_t bytes = 0;         // of one row

  void append(ByteRange column) {
    bytes += column.size();
    if (!columns.empty() && columns.back().end == column.begin) {
      columns.back().end = column.end;
    } else if (!column.empty()) {
      columns.push_back(column);
    }
  }

  /// Calls `visit` for each run within `range`, in order.
  template <class Visit>
  void for_each_run(ByteRange range, Visit visit) const {
    for (auto row = range.begin / pitch * pitch; row < range.end; row += pitch) {
      for (const auto column : columns) {
        const auto run = ByteRange{row + column.begin, row + column.end}.clipped_to(range);
        if (!run.empty()) visit(run);
      }
    }
  }

  static PatternPtr combined(std::uint64_t pitch, const std::vector<ByteRange>& left,
                             const std::vector<ByteRange>& right, Rule* rule) {
    auto result = std::make_shared<Pattern>(Pattern{pitch});
    auto a = left.begin(), b = right.begin();
    for (std::uint64_t at = 0; at < pitch;) {
      auto next = pitch;
      const auto is_in = [&](auto& column, auto end) {
        if (column != end && column->end <= at) ++column;
        if (column == end) return false;
        next = std::min(next, column->begin <= at ? column->end : column->begin);
        return column->begin <= at;
      };
      const bool is_in_left = is_in(a, left.end());
      if (rule(is_in_left, is_in(b, right.end()))) result->append({at, next});
      at = next;
    }
    return result;
  }

  bool operator==(const Pattern&) const = default;
};

namespace {

bool in_either(bool left, bool right) { return left || right; }
bool in_both(bool left, bool right) { return left && right; }
bool only_in_left(bool left, bool right) { return left && !right; }

void append(std::vector<ByteRange>& ranges, ByteRange range) {
  if (!ranges.empty() && ranges.back().end == range.begin) {
    ranges.back().end = range.end;
  } else {
    ranges.push_back(range);
  }
}

}  // namespace

Region::Region(std::initializer_list<ByteRange> ranges) {
  for (const auto range : ranges) add(range);
}

Region Region::of(const std::vector<Strip>& strips) {
  Region region;
  for (const auto& strip : strips) region.add_strip(strip);
  return region;
}

Region::Bands::const_iterator Region::first_ending_after(std::uint64_t offset) const {
  const auto after = bands_.upper_bound(offset);
  return after != bands_.begin() && std::prev(after)->second.end > offset ? std::prev(after) : after;
}

std::uint64_t Region::bytes_in(ByteRange rows, const PatternPtr& pattern) {
  return pattern ? rows.size() / pattern->pitch * pattern->bytes : rows.size();
}

void Region::insert(ByteRange range, PatternPtr pattern) {
  bytes_ += bytes_in(range, pattern);
  const auto is_alike = [&](const Band& band) {
    return band.pattern == pattern || (band.pattern && pattern && *band.pattern == *pattern);
  };
  auto next = bands_.lower_bound(range.begin);
  if (next != bands_.end() && next->first == range.end && is_alike(next->second)) {
    range.end = next->second.end;
    next = bands_.erase(next);
  }
  if (next != bands_.begin() && std::prev(next)->second.end == range.begin &&
      is_alike(std::prev(next)->second)) {
    std::prev(next)->second.end = range.end;
  } else {
    bands_.emplace_hint(next, range.begin, Band{range.end, std::move(pattern)});
  }
}

void Region::put(ByteRange range, const PatternPtr& pattern) {
  if (range.empty() || (pattern && pattern->bytes == 0)) return;
  if (!pattern || pattern->bytes == pattern->pitch) return insert(range, nullptr);
  const auto pitch = pattern->pitch;
  const auto plainly = [&](ByteRange run) { insert(run, nullptr); };
  const auto rows = range.clipped_to({(range.begin + pitch - 1) / pitch * pitch, range.end / pitch * pitch});
  if (rows.size() < 2 * pitch) return pattern->for_each_run(range, plainly);
  pattern->for_each_run({range.begin, rows.begin}, plainly);
  insert(rows, pattern);
  pattern->for_each_run({rows.end, range.end}, plainly);
}

void Region::put_combined(ByteRange range, const PatternPtr& left, const PatternPtr& right, Rule* rule) {
  if (!left && !right) return rule(true, true) ? insert(range, nullptr) : void();
  if (left && right && left->pitch == right->pitch)
    return put(range, Pattern::combined(left->pitch, left->columns, right->columns, rule));

  // The side with fewer rows is taken a run at a time.
  const bool is_left_fine = !right || (left && left->pitch < right->pitch);
  const auto &fine = is_left_fine ? left : right, &coarse = is_left_fine ? right : left;
  const auto beside = [&](const std::vector<ByteRange>& columns) {
    return is_left_fine ? Pattern::combined(fine->pitch, fine->columns, columns, rule)
                        : Pattern::combined(fine->pitch, columns, fine->columns, rule);
  };
  const auto inside = beside({{0, fine->pitch}});
  if (!coarse) return put(range, inside);
  const auto outside = beside({});
  auto at = range.begin;
  coarse->for_each_run(range, [&](ByteRange run) {
    put({std::exchange(at, run.end), run.begin}, outside);
    put(run, inside);
  });
  put({at, range.end}, outside);
}

void Region::erase(ByteRange range) {
  std::pair<ByteRange, PatternPtr> before, after;
  for (auto hit = first_ending_after(range.begin); hit != bands_.end() && hit->first < range.end;) {
    const auto& [begin, band] = *hit;
    bytes_ -= bytes_in({begin, band.end}, band.pattern);
    if (begin < range.begin) before = {{begin, range.begin}, band.pattern};
    if (band.end > range.end) after = {{range.end, band.end}, band.pattern};
    hit = bands_.erase(hit);
  }
  put(before.first, before.second);
  put(after.first, after.second);
}

/// Within `range`, keeps the bytes for which `rule` holds, given whether each is here and in the pattern.
void Region::update(ByteRange range, const PatternPtr& pattern, Rule* rule) {
  std::vector<std::pair<ByteRange, PatternPtr>> old;
  for (auto hit = first_ending_after(range.begin); hit != bands_.end() && hit->first < range.end; ++hit)
    old.emplace_back(ByteRange{hit->first, hit->second.end}.clipped_to(range), hit->second.pattern);
  erase(range);
  const bool adds = rule(false, true);
  auto at = range.begin;
  for (const auto& [part, own] : old) {
    if (adds) put({std::exchange(at, part.end), part.begin}, pattern);
    put_combined(part, own, pattern, rule);
  }
  if (adds) put({at, range.end}, pattern);
}

void Region::add(ByteRange range) {
  if (contains(range)) return;
  erase(range);
  insert(range, nullptr);
}

void Region::add_strip(const Strip& strip) {
  auto range = strip.hull();
  if (strip.rows == 1 || strip.width >= strip.pitch || range.empty()) return add(range);
  const auto pitch = static_cast<std::int64_t>(strip.pitch);
  const auto first = static_cast<std::uint64_t>((strip.begin % pitch + pitch) % pitch),
             end = first + strip.width;
  auto pattern = std::make_shared<Pattern>(Pattern{strip.pitch});
  if (end > strip.pitch) {
    pattern->append({0, end - strip.pitch});
  } else {
    range = {range.begin / strip.pitch * strip.pitch, range.end - end + strip.pitch};
  }
  pattern->append({first, std::min(end, strip.pitch)});
  update(range, pattern, in_either);
}

void Region::remove(ByteRange range) {
  if (!range.empty()) erase(range);
}

void Region::add(const Region& other) {
  if (&other == this) return;
  for (const auto& [begin, band] : other.bands_)
    band.pattern ? update({begin, band.end}, band.pattern, in_either) : add(ByteRange{begin, band.end});
}

void Region::remove(const Region& other) {
  if (&other == this) return static_cast<void>(*this = {});
  for (const auto& [begin, band] : other.bands_)
    band.pattern ? update({begin, band.end}, band.pattern, only_in_left) : erase({begin, band.end});
}

bool Region::contains(ByteRange range) const {
  for (auto hit = first_ending_after(range.begin); !range.empty(); ++hit) {
    if (hit == bands_.end() || hit->first > range.begin) return false;
    const auto& [end, pattern] = hit->second;
    const ByteRange part{range.begin, std::min(range.end, end)};
    if (pattern) {
      if (part.size() >= pattern->pitch) return false;
      std::uint64_t held = 0;
      pattern->for_each_run(part, [&](ByteRange run) { held += run.size(); });
      if (held < part.size()) return false;
    }
    range.begin = part.end;
  }
  return true;
}

bool Region::has_strips() const {
  return std::ranges::any_of(bands_, [](const auto& entry) { return entry.second.pattern != nullptr; });
}

ByteRange Region::hull() const {
  if (empty()) return {};
  const auto& [begin, first] = *bands_.begin();
  const auto& [end, last] = bands_.rbegin()->second;
  return {begin + (first.pattern ? first.pattern->columns.front().begin : 0),
          end - (last ? last->pitch - last->columns.back().end : 0)};
}

std::vector<ByteRange> Region::ranges() const {
  std::vector<ByteRange> result;
  result.reserve(bands_.size());
  const auto note = [&](ByteRange run) { append(result, run); };
  for (const auto& [begin, band] : bands_)
    band.pattern ? band.pattern->for_each_run({begin, band.end}, note) : note({begin, band.end});
  return result;
}

std::vector<Strip> Region::strips() const {
  std::vector<Strip> result;
  result.reserve(bands_.size());
  for (const auto& [begin, band] : bands_) {
    if (!band.pattern) {
      result.push_back(Strip::of({begin, band.end}));
      continue;
    }
    const auto pitch = band.pattern->pitch;
    for (const auto column : band.pattern->columns) {
      result.push_back({static_cast<std::int64_t>(begin + column.begin), column.size(), pitch,
                        (band.end - begin) / pitch});
    }
  }
  return result;
}

std::vector<ByteRange> Region::hulls() const {
  std::vector<ByteRange> result;
  result.reserve(bands_.size());
  for (const auto& [begin, band] : bands_) {
    const auto& [end, pattern] = band;
    append(result, pattern ? ByteRange{begin + pattern->columns.front().begin,
                                       end - pattern->pitch + pattern->columns.back().end}
                           : ByteRange{begin, end});
  }
  return result;
}

Region Region::operator&(const Region& other) const {
  Region common;
  for (const auto& [begin, band] : bands_) {
    for (auto hit = other.first_ending_after(begin); hit != other.bands_.end() && hit->first < band.end;
         ++hit) {
      common.put_combined(ByteRange{hit->first, hit->second.end}.clipped_to({begin, band.end}), band.pattern,
                          hit->second.pattern, in_both);
    }
  }
  return common;
}

Region Region::operator-(const Region& other) const {
  Region rest = *this;
  rest.remove(*this & other);
  return rest;
}

}  // namespace outspan
