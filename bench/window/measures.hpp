// What Outspan and Open MPI both run. It needs only the standard library.
#pragma once
#include <sys/mman.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

namespace bench {

using Word = std::uint64_t;
inline constexpr std::size_t kLargeBytes = 256 << 20, kWindowBytes = kLargeBytes + 4096;
inline constexpr std::size_t kSmallPuts = 1 << 20, kStridedWords = 1 << 22;
inline constexpr std::size_t kSmallAllocation = 8 << 20, kLargeAllocation = std::size_t{32} << 30;
inline constexpr int kAttachedProcesses = 4;

/// Small puts go to each of the window's first words once, in no regular order.
inline std::size_t scattered(std::size_t index) { return index * (index + 1) / 2 % kSmallPuts; }

/// The origin of transfers with another process's window of kWindowBytes. Each call ends with a flush.
struct Origin {
  virtual ~Origin() = default;
  virtual void get(std::size_t offset, std::span<std::byte> into) = 0;
  virtual void put(std::size_t offset, std::span<std::byte> bytes) = 0;
  /// One put for each word, the first of which has that index.
  virtual void put_scattered(std::span<Word> words, std::size_t first) = 0;
  /// Every second word, on both sides.
  virtual void get_strided(std::span<Word> words) = 0;
  virtual void put_strided(std::span<Word> words) = 0;
};

/// Touched, and on huge pages as Outspan's arrays are. It lasts as long as the process.
inline std::span<std::byte> new_buffer() {
  void* start = mmap(nullptr, kWindowBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) throw std::bad_alloc();
  madvise(start, kWindowBytes, MADV_HUGEPAGE);
  return {static_cast<std::byte*>(std::memset(start, 0, kWindowBytes)), kWindowBytes};
}

inline void require(bool is_right, const std::string& what) {
  if (!is_right) throw std::runtime_error(what + " went wrong");
}

inline void report(const std::string& name, double figure) { std::printf("%s %g\n", name.c_str(), figure); }

double seconds_of(const auto& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

/// Of what `trial` returns, after one run to warm up.
double median_of(int runs, const auto& trial) {
  trial();
  std::vector<double> figures(runs);
  std::ranges::generate(figures, trial);
  std::ranges::sort(figures);
  return figures[runs / 2];
}

/// Each measure puts new data, gets it back, and compares. It prints how much moves in a second.
class Measures {
public:
  explicit Measures(Origin& origin) : origin_(origin) {}

  void copy() {
    renew(sent_);
    rate("memcpy", kLargeBytes, [&] { std::memcpy(got_.data(), sent_.data(), kLargeBytes); });
    require(std::memcmp(got_.data(), sent_.data(), kLargeBytes) == 0, "memcpy");
  }

  void large(const std::string& name, std::size_t local_offset, std::size_t window_offset) {
    renew(sent_);
    const auto sent = sent_.subspan(local_offset, kLargeBytes), got = got_.subspan(local_offset, kLargeBytes);
    rate(name + "_put", kLargeBytes, [&] { origin_.put(window_offset, sent); });
    rate(name + "_get", kLargeBytes, [&] { origin_.get(window_offset, got); });
    require(std::memcmp(got.data(), sent.data(), kLargeBytes) == 0, name);
  }

  void small(std::size_t between_flushes) {
    const auto sent = words(sent_, kSmallPuts), got = words(got_, kSmallPuts);
    renew(std::as_writable_bytes(sent));
    rate("small_put_" + std::to_string(between_flushes), kSmallPuts, [&] {
      for (std::size_t i = 0; i < kSmallPuts; i += between_flushes)
        origin_.put_scattered(sent.subspan(i, between_flushes), i);
    });
    origin_.get(0, std::as_writable_bytes(got));
    for (std::size_t i = 0; i < kSmallPuts; ++i) require(got[scattered(i)] == sent[i], "small");
  }

  void strided() {
    const auto sent = words(sent_, 2 * kStridedWords), got = words(got_, 2 * kStridedWords);
    renew(std::as_writable_bytes(sent));
    rate("strided_put", kStridedWords, [&] { origin_.put_strided(sent); });
    rate("strided_get", kStridedWords, [&] { origin_.get_strided(got); });
    for (std::size_t i = 0; i < sent.size(); ++i) require((got[i] == sent[i]) == (i % 2 == 0), "strided");
  }

private:
  static std::span<Word> words(std::span<std::byte> buffer, std::size_t count) {
    return {reinterpret_cast<Word*>(buffer.data()), count};
  }
  static void rate(const std::string& name, double amount, const auto& work) {
    report(name, median_of(5, [&] { return amount / seconds_of(work); }));
  }
  void renew(std::span<std::byte> buffer) {
    for (auto& word : words(buffer, buffer.size() / sizeof(Word))) word = last_word_ += 0x9e3779b97f4a7c15;
  }

  Origin& origin_;
  std::span<std::byte> sent_ = new_buffer(), got_ = new_buffer();
  Word last_word_ = 0;
};

inline void measure_transfers(Origin& origin, bool is_over_tcp) {
  Measures measures(origin);
  if (!is_over_tcp) measures.copy();
  measures.large("aligned", 0, 0);
  measures.large("misaligned", 1, 3);
  if (!is_over_tcp) return;
  for (std::size_t puts = 256; puts <= kSmallPuts; puts *= 16) measures.small(puts);
  measures.strided();
}

/// `allocate` returns the seconds until all processes have mapped so many bytes, and written one each.
void measure_allocations(std::size_t large_bytes, const auto& allocate) {
  report("small_allocation", median_of(101, [&] { return allocate(kSmallAllocation); }));
  report("large_bytes", large_bytes);
  report("large_allocation", median_of(101, [&] { return allocate(large_bytes); }));
}

}  // namespace bench
