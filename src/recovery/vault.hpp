#pragma once
#include <atomic>
#include <memory>

#include "base/pages.hpp"
#include "files/spill_file.hpp"

namespace outspan {

/// Holds the copies of arrays' bytes from which recovery starts: in memory up to a limit, and beyond that in
/// a file without a name.
class Vault {
  struct Shelves;

public:
  /// Some bytes of an array as they once were. One thread at a time may use it.
  class Copy {
  public:
    Copy(std::shared_ptr<Shelves> shelves, Region bytes, std::optional<ArrayId> key);
    Copy(const Copy&) = delete;
    Copy& operator=(const Copy&) = delete;
    ~Copy();

    const Region& bytes() const { return bytes_; }
    bool is_on_disk() const { return key_.has_value(); }
    /// False until it has been taken, and for good if memory or the disk had no room.
    bool is_whole() const { return is_whole_; }

    void take(const Pages& array) noexcept;
    /// Throws CapacityError.
    void restore(const Pages& array) const;

  private:
    std::shared_ptr<Shelves> shelves_;
    Region bytes_;
    std::optional<ArrayId> key_;  // in the file
    std::vector<std::byte> few_;
    Pages many_;
    std::atomic<bool> is_whole_ = false;
  };
  using CopyPtr = std::shared_ptr<Copy>;

  Vault(std::filesystem::path folder, std::uint64_t memory_bytes);

  std::uint64_t memory() const { return memory_; }
  std::uint64_t free_memory() const;
  /// It leaves half of the disk's free space to the program, and warns if that is why not.
  bool has_room_for(std::uint64_t bytes) const;
  /// Room for bytes that lie close together.
  CopyPtr make(Region bytes);

private:
  std::shared_ptr<Shelves> shelves_;
  std::uint64_t memory_;
  ArrayId next_key_{};
};

}  // namespace outspan
