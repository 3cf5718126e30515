// The disk benchmark's kernels as OpenMP loops on mapped files, which the operating system pages.
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <filesystem>
#include <span>
#include <string>
#include <system_error>
#include <vector>

namespace {

using Array = std::span<unsigned>;

constexpr std::size_t kPage = 4096 / sizeof(unsigned);
/// One MADV_WILLNEED reads no more than the disk's read-ahead, which is seldom below a chunk.
constexpr std::size_t kChunk = 32 * kPage, kAhead = 64 * kChunk;

/// Words such as "hugepage+sequential".
struct Advice {
  std::string words;
  bool has(const char* word) const { return words.find(word) != std::string::npos; }
};

Array map(const std::string& path, const Advice& advice) {
  const auto bytes = std::filesystem::file_size(path);
  const int file = open(path.c_str(), O_RDWR);
  void* const start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (start == MAP_FAILED) throw std::system_error(errno, std::generic_category(), path);
  close(file);
  if (advice.has("sequential")) madvise(start, bytes, MADV_SEQUENTIAL);
  if (advice.has("random")) madvise(start, bytes, MADV_RANDOM);
  if (advice.has("hugepage")) madvise(start, bytes, MADV_HUGEPAGE);
  return {static_cast<unsigned*>(start), bytes / sizeof(unsigned)};
}

/// Each thread takes a contiguous share of `in`. Returns the sum of what `body(begin, end)` returns.
template <class Body>
unsigned sweep(Array in, bool reads_ahead, Body body) {
  unsigned total = 0;
#pragma omp parallel for schedule(static) reduction(+ : total)
  for (std::size_t begin = 0; begin < in.size(); begin += kChunk) {
    if (reads_ahead && begin + kAhead + kChunk <= in.size())
      madvise(&in[begin + kAhead], kChunk * sizeof(unsigned), MADV_WILLNEED);
    total += body(begin, std::min(begin + kChunk, in.size()));
  }
  return total;
}

void sum(Array out, Array in, bool reads_ahead) {
  out[0] = sweep(in, reads_ahead, [=](std::size_t begin, std::size_t end) {
    unsigned part = 0;
    for (auto i = begin; i < end; ++i) part += in[i];
    return part;
  });
}

void update(Array in, bool reads_ahead) {
  sweep(in, reads_ahead, [=](std::size_t begin, std::size_t end) {
    for (auto i = begin; i < end; ++i) in[i] = 3 * in[i] + 1;
    return 0U;
  });
}

void stencil(Array out, Array in, bool reads_ahead) {
  const auto last = in.size() - 1;
  sweep(in, reads_ahead, [=](std::size_t begin, std::size_t end) {
    if (begin == 0) out[begin++] = in[0] + in[1];
    if (end > last) out[--end] = in[last - 1] + in[last];
    for (auto i = begin; i < end; ++i) out[i] = in[i - 1] + in[i + 1];
    return 0U;
  });
}

/// A strip is a page wide, so that no page is needed twice.
void columns(Array out, Array in, std::size_t width) {
#pragma omp parallel for schedule(static, 1)
  for (std::size_t left = 0; left < width; left += kPage) {
    for (auto row = left; row < in.size(); row += width) {
      for (std::size_t i = 0; i < kPage; ++i) out[left + i] += in[row + i];
    }
  }
}

/// In tiles that are a page wide in both arrays, and within them a cache line at a time.
void transpose(Array out, Array in, std::size_t width) {
  constexpr std::size_t kLine = 16;
  const auto rows = in.size() / width;
#pragma omp parallel for collapse(2) schedule(static, 1)
  for (std::size_t top = 0; top < rows; top += kPage) {
    for (std::size_t left = 0; left < width; left += kPage) {
      for (auto band = top; band < std::min(top + kPage, rows); band += kLine) {
        for (auto x = left; x < left + kPage; ++x) {
          for (auto y = band; y < std::min(band + kLine, rows); ++y) out[x * rows + y] = in[y * width + x];
        }
      }
    }
  }
}

}  // namespace

int main(int count, char** arguments) try {
  const std::vector<std::string> words(arguments + 1, arguments + count);
  if (words.size() != 6) throw std::invalid_argument("usage: bench_mapped KERNEL SWEEPS WIDTH ADVICE IN OUT");
  const auto& kernel = words[0];
  const auto sweeps = std::stoul(words[1]), width = std::stoul(words[2]);
  const Advice advice{words[3]};
  const bool reads_ahead = advice.has("willneed");
  const auto start = std::chrono::steady_clock::now();
  auto in = map(words[4], advice), out = map(words[5], advice);
  for (std::size_t i = 0; i < sweeps; ++i) {
    if (kernel == "sum") sum(out, in, reads_ahead);
    if (kernel == "update") update(in, reads_ahead);
    if (kernel == "stencil") stencil(out, in, reads_ahead), std::swap(out, in);
    if (kernel == "columns") columns(out, in, width);
    if (kernel == "transpose") transpose(out, in, width);
  }
  const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
  std::printf("{\"seconds\": %.6f}\n", time.count());
  return 0;
} catch (const std::exception& error) {
  static_cast<void>(std::fprintf(stderr, "%s\n", error.what()));
  return 1;
}
