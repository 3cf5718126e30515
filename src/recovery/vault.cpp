#include "recovery/vault.hpp"

#include <cstring>

#include "base/error.hpp"

namespace outspan {
namespace {

void warn_of_no_room() {
  warn_once(
      "There was no room for a copy that recovery needs, so a lost worker may take some arrays with it. "
      "Make room in spill_dir, or give recovery=off.");
}

}  // namespace

struct Vault::Shelves {
  Shelves(std::filesystem::path folder, std::uint64_t memory_bytes)
      : file(std::move(folder)), free_memory(memory_bytes) {}

  SpillFile file;
  std::atomic<std::uint64_t> free_memory;
};

Vault::Vault(std::filesystem::path folder, std::uint64_t memory_bytes)
    : shelves_(std::make_shared<Shelves>(std::move(folder), memory_bytes)), memory_(memory_bytes) {}

std::uint64_t Vault::free_memory() const { return shelves_->free_memory; }

bool Vault::has_room_for(std::uint64_t bytes) const {
  try {
    if (bytes <= free_memory() || bytes <= shelves_->file.free_bytes() / 2) return true;
  } catch (const CapacityError&) {  // NOLINT(bugprone-empty-catch): there is no disk
  }
  warn_of_no_room();
  return false;
}

Vault::CopyPtr Vault::make(Region bytes) {
  std::optional<ArrayId> key;
  if (bytes.bytes() > free_memory()) key = std::exchange(next_key_, successor(next_key_));
  return std::make_shared<Copy>(shelves_, std::move(bytes), key);
}

Vault::Copy::Copy(std::shared_ptr<Shelves> shelves, Region bytes, std::optional<ArrayId> key)
    : shelves_(std::move(shelves)), bytes_(std::move(bytes)), key_(key) {
  if (!key_) shelves_->free_memory -= bytes_.bytes();
}

Vault::Copy::~Copy() {
  if (key_) {
    shelves_->file.release(*key_);
  } else {
    shelves_->free_memory += bytes_.bytes();
  }
}

void Vault::Copy::take(const Pages& array) noexcept {
  try {
    if (key_) {
      SpillFile::Ranges pages;
      for (const auto range : pages_of(bytes_).ranges()) pages.emplace_back(*key_, range);
      shelves_->file.reserve(pages);
      for (const auto& [key, range] : pages) shelves_->file.write(key, range, array.data());
    } else {
      bytes_.bytes() < kHugePageBytes ? few_.resize(bytes_.bytes())
                                      : static_cast<void>(many_ = Pages::anonymous(bytes_.bytes()));
      auto* next = few_.empty() ? many_.data() : few_.data();
      for (const auto range : bytes_.ranges())
        next = std::copy_n(array.data() + range.begin, range.size(), next);
    }
    is_whole_ = true;
  } catch (const std::exception&) {
    warn_of_no_room();
  }
}

void Vault::Copy::restore(const Pages& array) const {
  if (!key_) {
    const auto* next = few_.empty() ? many_.data() : few_.data();
    for (const auto range : bytes_.ranges()) {
      std::memcpy(array.data() + range.begin, next, range.size());
      next += range.size();
    }
    return;
  }
  // The file has whole pages, whose other bytes are not this copy's to bring back.
  const auto scratch = Pages::anonymous(array.size());
  for (const auto range : pages_of(bytes_).ranges()) shelves_->file.read(*key_, range, scratch.data());
  for (const auto range : bytes_.ranges())
    std::memcpy(array.data() + range.begin, scratch.data() + range.begin, range.size());
}

}  // namespace outspan
