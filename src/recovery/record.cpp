#include "recovery/record.hpp"

namespace outspan {

FileSource Record::Origin::open() const {
  if (auto held = source.lock()) return held;
  try {
    InputFile file(path);
    if (file.stamp() == stamp) return std::make_shared<const StoredArray>(std::move(file), layout);
  } catch (const Error&) {
    return nullptr;
  }
  return nullptr;
}

void Record::add_array(ArrayId array, std::uint64_t bytes, std::uint64_t base, const FileSource& source) {
  auto& history = arrays_[array] = {{bytes, base}};
  if (!is_on_) return abandon(array, true);
  if (!source) return;
  std::error_code error;
  history.birth.origin = {source, std::filesystem::absolute(source->file().path(), error),
                          source->file().stamp(), source->layout()};
}

void Record::free_array(ArrayId array) {
  auto& history = arrays_.at(array);
  changed_.erase(array);
  history.is_freed = true;
  history.fresh = {};
  if (history.used_until > first_position_) return static_cast<void>(freed_.insert(array));
  chancy_.erase(array);
  arrays_.erase(array);
}

void Record::abandon(ArrayId array, bool for_good) {
  const auto found = arrays_.find(array);
  if (found == arrays_.end()) return;
  auto& history = found->second;
  history.is_abandoned = true;
  history.is_abandoned_for_good |= for_good;
  for (const auto& image : std::exchange(history.with_bytes_in_place, {})) image->in_place = {};
  *history.image = {};
  history.in_place = history.fresh = {};
  history.changed = history.written;
  if (history.is_abandoned_for_good || history.is_freed) {
    changed_.erase(array);
  } else {
    changed_.insert(array);
  }
}

void Record::enter_fresh(ArrayId array, History& history) {
  if (history.fresh.empty()) return;
  const auto image = std::make_shared<Image>(Image{.in_place = std::exchange(history.fresh, {})});
  history.in_place.add(image->in_place);
  history.with_bytes_in_place.push_back(image);
  entries_.push_back({{{array, true}}, image});
  history.used_until = history.written_until = position();
}

Region Record::doubtful(ArrayId array) const {
  const auto& history = arrays_.at(array);
  if (!history.is_doubtful) return {};
  auto bytes = history.in_place;
  bytes.add(history.fresh);
  return bytes;
}

std::uint64_t Record::bytes_in_use(ArrayId array) const {
  const auto& history = arrays_.at(array);
  return history.used_until > first_position_ ? history.in_place.bytes() : 0;
}

void Record::preserve(ArrayId array, const Region& written, bool is_by_program, const Copier& copier) {
  auto& history = arrays_.at(array);
  if (!is_by_program) enter_fresh(array, history);
  const auto bytes = written & history.in_place;
  if (bytes.empty()) return;
  for (const auto& image : history.with_bytes_in_place) {
    const auto own = image->in_place & bytes;
    if (own.empty()) continue;
    const auto copies = copier(array, own);
    if (!copies) return abandon(array);
    for (const auto& copy : *copies) image->parts.push_back({copy, copy->bytes()});
    image->in_place.remove(own);
    if (image != history.image) copied_bytes_ += own.bytes();
  }
  history.in_place.remove(bytes);
  std::erase_if(history.with_bytes_in_place, [](const ImagePtr& image) { return image->in_place.empty(); });
}

void Record::note_write(ArrayId array, const Region& bytes) {
  const auto found = arrays_.find(array);
  if (found == arrays_.end() || found->second.is_freed || bytes.empty()) return;
  auto& history = found->second;
  history.written.add(bytes);
  history.written_until = position();
  if (history.is_abandoned) return history.changed.add(bytes);
  history.fresh.add(bytes);
  history.changed.remove(bytes);
}

/// Computed again, they might contradict what the program has seen.
void Record::note_read(ArrayId array) {
  if (checkpoint_ && checkpoint_->rests_on_chance.contains(array)) checkpoint_->was_chance_seen = true;
  if (!chancy_.contains(array)) return;
  for (const auto other : std::exchange(chancy_, {})) abandon(other);
}

void Record::add(Entry entry, const Effects& effects, bool is_repeatable) {
  if (!is_on_) return;
  bool is_chancy = !is_repeatable, is_behind_chance = false;
  for (const auto& use : entry.uses) {
    enter_fresh(use.array, arrays_.at(use.array));
    is_chancy |= chancy_.contains(use.array);
    is_behind_chance |= checkpoint_ && checkpoint_->rests_on_chance.contains(use.array);
  }
  for (const auto [array, writes] : entry.uses) {
    auto& history = arrays_.at(array);
    history.used_until = position() + 1;
    if (!writes) continue;
    history.written_until = position() + 1;
    if (is_chancy) chancy_.insert(array);
    if (is_behind_chance) checkpoint_->rests_on_chance.insert(array);
  }
  for (const auto& [array, footprint] : effects) {
    auto& history = arrays_.at(array);
    for (const auto range : footprint.writes.hulls()) history.changed.add(range), history.written.add(range);
    if (!footprint.writes.empty() && !history.is_abandoned_for_good) changed_.insert(array);
  }
  if (const auto* deed = std::get_if<Deed>(&entry.action)) copied_bytes_ += deed->kept_bytes;
  entries_.push_back(std::move(entry));
}

/// Null unless the latest entry is of launches, and no checkpoint has come since.
Record::Calls* Record::open_calls() {
  if (entries_.empty() || (checkpoint_ && checkpoint_->position == position())) return nullptr;
  return std::get_if<Calls>(&entries_.back().action);
}

bool Record::add_repeat(const Launcher& launcher, const Launch& launch) {
  if (!is_on_) return true;
  auto* calls = open_calls();
  if (calls == nullptr) return false;
  const auto is_same = [](const ArrayArgument& a, const ArrayArgument& b) {
    return a.parameter == b.parameter && a.array == b.array && a.view == b.view;
  };
  const auto link = std::ranges::find_if(calls->links, [&](const Calls::Link& own) {
    return own.launcher.get() == &launcher && own.launch.grid == launch.grid &&
           own.launch.block == launch.block &&
           own.launch.dynamic_shared_bytes == launch.dynamic_shared_bytes &&
           std::ranges::equal(own.launch.arrays, launch.arrays, is_same);
  });
  if (link == calls->links.end()) return false;
  calls->order.push_back(static_cast<std::uint8_t>(link - calls->links.begin()));
  calls->parameters.insert(calls->parameters.end(), launch.parameters.begin(), launch.parameters.end());
  ++repeats_;
  return true;
}

/// The joined entry is added anew, so that all of its launches count as using all of its arrays.
void Record::add_link(Entry entry, bool is_repeatable) {
  if (auto* calls = open_calls(); calls != nullptr && calls->links.size() < UINT8_MAX) {
    auto& own = std::get<Calls>(entry.action);
    calls->order.push_back(static_cast<std::uint8_t>(calls->links.size()));
    calls->links.push_back(std::move(own.links.front()));
    std::ranges::copy(own.parameters, std::back_inserter(calls->parameters));
    own = std::move(*calls);
    std::ranges::copy(entries_.back().uses, std::back_inserter(entry.uses));
    entries_.pop_back();
  }
  add(std::move(entry), {}, is_repeatable);
}

}  // namespace outspan
