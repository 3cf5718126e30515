// How a record forgets its oldest entries.
#include "recovery/record.hpp"

namespace outspan {

std::map<ArrayId, Region> Record::changes() const {
  std::map<ArrayId, Region> all;
  for (const auto array : changed_) all[array] = arrays_.at(array).changed;
  return all;
}

void Record::start_checkpoint(const Copier& copier) {
  auto& checkpoint = checkpoint_.emplace(Checkpoint{position(), copied_bytes_, repeats_, {}, changes()});
  checkpoint.rests_on_chance = std::exchange(chancy_, {});
  ++started_checkpoints_;
  changed_.clear();
  for (const auto& [array, bytes] : checkpoint.changes) {
    auto& history = arrays_.at(array);
    const auto copies = copier ? copier(array, bytes) : std::vector<Vault::CopyPtr>();
    if (!copies) {
      abandon(array);
      continue;
    }
    if (std::exchange(history.is_abandoned, false)) history.first_checkpoint = started_checkpoints_;
    history.changed = {};
    auto& image = *(checkpoint.images[array] = std::make_shared<Image>());
    for (const auto& copy : *copies) image.parts.push_back({copy, copy->bytes()});
    if (copier) continue;
    image.in_place = bytes - history.fresh;
    doubt(array);  // The controller may drop what a worker has too.
  }
}

void Record::merge(ArrayId array, const ImagePtr& later) {
  const auto found = arrays_.find(array);
  if (found == arrays_.end() || found->second.is_abandoned) return;
  auto& history = found->second;
  auto& image = *history.image;
  auto bytes = later->in_place;
  for (const auto& part : later->parts) bytes.add(part.current);
  for (auto& part : image.parts) part.current = part.current - bytes;
  std::erase_if(image.parts, [](const Image::Part& part) { return part.current.empty(); });
  std::ranges::copy(later->parts, std::back_inserter(image.parts));
  image.in_place.remove(bytes);
  image.in_place.add(std::exchange(later->in_place, {}));
}

void Record::finish_checkpoint(const std::function<bool(ArrayId)>& is_spoilt) {
  const auto end = entries_.begin() + static_cast<std::ptrdiff_t>(checkpoint_->position - first_position_);
  const auto checkpoint = *std::exchange(checkpoint_, std::nullopt);
  std::set<ArrayId> merged;
  for (const auto& entry : std::ranges::subrange(entries_.begin(), end)) {
    const auto* image = std::get_if<ImagePtr>(&entry.action);
    if (image != nullptr) merge(*merged.insert(entry.uses.front().array).first, *image);
  }
  for (const auto& [array, image] : checkpoint.images) {
    merge(*merged.insert(array).first, image);
    if (is_spoilt(array) || !image->is_whole()) abandon(array);
  }
  for (const auto array : merged) {
    if (!arrays_.contains(array)) continue;
    auto& history = arrays_.at(array);
    std::erase_if(history.with_bytes_in_place,
                  [&](const ImagePtr& image) { return image == history.image || image->in_place.empty(); });
    history.in_place.add(history.image->in_place);
    history.with_bytes_in_place.push_back(history.image);
  }
  entries_.erase(entries_.begin(), end);
  first_position_ = checkpoint.position;
  copied_bytes_ -= checkpoint.copied_bytes;
  repeats_ -= checkpoint.repeats;
  last_checkpoint_ = started_checkpoints_;
  for (const auto array : std::exchange(freed_, {})) free_array(array);
}

void Record::drop_checkpoint() {
  if (!checkpoint_) return;
  const auto checkpoint = *std::exchange(checkpoint_, std::nullopt);
  for (const auto& [array, bytes] : checkpoint.changes) {
    const auto found = arrays_.find(array);
    if (found == arrays_.end()) continue;
    auto& history = found->second;
    history.changed.add(bytes);
    if (!history.is_freed && !history.is_abandoned_for_good) changed_.insert(array);
    if (history.first_checkpoint > last_checkpoint_) abandon(array);
  }
  for (const auto array : checkpoint.rests_on_chance) {
    if (checkpoint.was_chance_seen) {
      abandon(array);
    } else if (arrays_.contains(array)) {
      chancy_.insert(array);
    }
  }
}

}  // namespace outspan
