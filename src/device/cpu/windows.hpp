#pragma once
#include <memory>

#include "device/device.hpp"

namespace outspan::cpu {

/// A site's address, taken apart as `pointer` + `constant` + `scale` * `index`. An index of 64 bits is not
/// scaled. Checking a 32-bit index against a range that was worked out beforehand also shows that it has not
/// wrapped.
struct Indexing {
  ptx::ValueId index = ptx::kNoValue;
  ptx::ValueId pointer = ptx::kNoValue;  ///< A parameter or the start of a space, if there is one.
  std::uint64_t constant = 0, scale = 1;
  bool is_signed = false;

  static Indexing of(const ptx::Program& program, const ptx::Site& site);
};

/// What one site may touch in one piece, in terms of its index.
struct Window {
  std::uint64_t lowest = 0, count = 0;  ///< The indices that are in bounds.
  std::byte* first = nullptr;           ///< The place of `lowest`.
  std::uint64_t base = 0;               ///< The logical address of index zero.
  // For a packed site, `first` is where `lowest` would lie if nothing were left out.
  std::uint64_t lead = 0;  ///< The bytes from the packing's origin to `lowest`.
  std::uint64_t reciprocal = 0, pitch = 0, gap = 0;
  std::uint64_t kept = kLargestArray;  ///< Of each row.
  std::uint64_t room = 0;              ///< The bytes from where the origin lies to the window's end.
  double inverse = 0;                  ///< Of the pitch.
  std::uint8_t is_read_only = 0;       ///< No site writes it, so it can be read ahead.
  std::uint8_t is_private = 0;         ///< It is this thread's copy, so updating it takes no lock.
};

/// The window of a site whose index is its address.
Window window_onto(const device::Mapping& mapping, std::uint32_t bytes);

/// One thread's windows.
///
/// Where a kernel does nothing to a small array but one kind of atomic update whose result it ignores, each
/// thread gets a copy that starts out neutral, and the copies are combined with the array at the end.
class Windows {
public:
  /// `most_private_bytes` limits each copy.
  Windows(const ptx::Program& program, const Bytes& parameters,
          const IdVector<ptx::SiteId, device::Mapping>& mappings, std::uint64_t most_private_bytes);

  Window* data() { return windows_.data(); }
  /// Call once, when the piece has ended.
  void combine();

private:
  struct Copy {
    const ptx::Site* site;
    std::span<std::byte> original;
    std::vector<std::byte> bytes;
  };
  void make_private(const std::vector<ptx::SiteId>& sites, const ptx::Site& model,
                    std::span<std::byte> bytes);

  IdVector<ptx::SiteId, Window> windows_;
  std::vector<Copy> copies_;
};

}  // namespace outspan::cpu
