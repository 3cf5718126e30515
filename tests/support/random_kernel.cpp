#include "support/random_kernel.hpp"

#include <fmt/format.h>

#include "base/posix.hpp"

namespace outspan::testing {
namespace {

using std::string;

class Writer {
public:
  Writer(RandomKernel& kernel, unsigned seed) : kernel_(kernel), random_(seed) {}

  void write() {
    const auto [type, bytes] = pick<std::pair<const char*, std::uint64_t>>(
        {{"unsigned char", 1}, {"unsigned short", 2}, {"unsigned", 4}, {"unsigned long long", 8}});
    kernel_.w = between(9, 70);
    kernel_.n = kernel_.w * between(20, 90);
    kernel_.p = between(0, 40);
    kernel_.element_bytes = bytes;
    kernel_.elements = 4 * static_cast<std::uint64_t>(kernel_.n) + 200;
    const auto work = body();
    kernel_.source = fmt::format(
        "typedef {} T; typedef {} I;\n__global__ void k(T* out, const T* in, const T* table, int n, int p, "
        "int w) {{\n{}\n}}",
        type, pick<const char*>({"int", "int", "unsigned", "size_t", "long long"}), for_each_element(work));
  }

private:
  int between(int low, int high) {
    return low + static_cast<int>(random_() % static_cast<unsigned>(high - low + 1));
  }
  template <class T = string>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[random_() % choices.size()];
  }
  /// Enough blocks for `threads`, and sometimes too few or too many.
  std::uint32_t cover(int threads, std::uint32_t block) {
    return static_cast<std::uint32_t>(std::max(
        (threads + static_cast<int>(block) - 1) / static_cast<int>(block) + pick({0, 0, 0, -1, 3}), 1));
  }

  /// Runs `work` at most once for each i in [0, n).
  string for_each_element(const string& work) {
    const string thread = "blockIdx.x * (I)blockDim.x + threadIdx.x";
    auto &grid = kernel_.grid, &block = kernel_.block;
    block[0] = pick<std::uint32_t>({1, 7, 32, 48, 64, 128});
    const int form = between(0, 8), chunk = between(2, 9);
    grid[0] = form <= 1   ? cover(kernel_.n, block[0])
              : form <= 3 ? cover(kernel_.n / chunk, block[0])
                          : between(1, 4);
    switch (form) {
      case 0: return fmt::format("I i = {}; if (i < n) {{ {} }}", thread, work);
      case 1: return fmt::format("I i = {}; if (i >= n) return; {}", thread, work);
      case 2:
        return fmt::format("I t = {0}; for (I i = t * {1}; i < (t + 1) * {1} && i < n; ++i) {{ {2} }}",
                           thread, chunk, work);
      case 3:
        return fmt::format(
            "for (int j = 0; j < {0}; ++j) {{ I i = (blockIdx.x * {0} + j) * blockDim.x + threadIdx.x; if (i "
            "< n) {{ {1} }} }}",
            chunk, work);
      case 4: return fmt::format("for (I i = {}; i < n; i += blockDim.x * gridDim.x) {{ {} }}", thread, work);
      case 5:
        return fmt::format("for (int i = n - 1 - (int)({}); i >= 0; i -= blockDim.x * gridDim.x) {{ {} }}",
                           thread, work);
      case 6:
        grid[0] = cover(kernel_.n / kernel_.w, block[0] = 4);
        return fmt::format("I r = {}; if (r < n / w) for (int c = 0; c != w; ++c) {{ I i = r * w + c; {} }}",
                           thread, work);
      default:
        block = {pick<std::uint32_t>({4, 8, 16, 19}), pick<std::uint32_t>({1, 2, 3}),
                 pick<std::uint32_t>({1, 2})};
        grid = {cover(kernel_.w, block[0]), cover(4, block[1]),
                cover(kernel_.n / kernel_.w / 4 + 1, block[2])};
        return fmt::format(
            "I x = {}, y = blockIdx.y * blockDim.y + threadIdx.y, z = blockIdx.z * blockDim.z + "
            "threadIdx.z;\n"
            "I i = (z * 4 + y) * w + x; if (x < w && y < 4 && i < n) {{ {} }}",
            thread, work);
    }
  }

  string read() {
    if (between(0, 11) == 0) {
      kernel_.has_opaque_index = true;
      return pick({"in[in[i] % n]", "in[(unsigned)i * 2654435761u % n]", "in[(i + p) % n]", "in[i * i % 97]",
                   "in[(unsigned short)(i * 40) / 100]", "in[i % w * (n / w) + i / w]",
                   "in[(int)(i * 0.7f)]"});
    }
    return pick({"in[i]", "in[i + p]", "in[n - 1 - i]", "in[2 * i + 1]", "in[i + w]", "in[i / 3]",
                 "in[i >> 2]", "in[i ^ 1]", "in[i & ~7]", "in[i % w]", "in[max((int)i - p, 0)]",
                 "in[min((int)i + w, n - 1)]", "in[abs((int)i - p)]", "(i >= p ? in[i - p] : 1)",
                 "in[i + 1 < n ? i + 1 : i]", "table[in[i] & 255]", "table[p]", "in[((int)i - p) / 2 + 20]",
                 "in[(unsigned)i - 0xfffffff0u]"});
  }

  string condition() {
    return pick({"in[i] & 1", "i % 3 != 1", "i > p", "i != p", "i >= w && i < n - w", "i < p || i > 4 * w",
                 "p > 20", "(i & 32) == 0", "threadIdx.x > 0", "in[i] > 9 && i + p < n"});
  }

  string body() {
    string text = "T v = " + read() + ";\n";
    for (int more = between(0, 3); more > 0; --more) {
      const auto test = condition(), value = read();
      text += pick({"v = v * 3 + " + value + ";\n", fmt::format("if ({}) v ^= {};\n", test, value),
                    string("for (int d = 0; d < p; d += 3) v += in[i + d];\n"),
                    string("for (int d = -2; d <= 2; ++d) if ((int)i + d >= 0) v += in[i + d];\n"),
                    string("for (int d = p; d > 0 && in[i + d] > 50; --d) ++v;\n")});
    }
    const string place = pick({"i", "i", "n - 1 - i", "i + p", "2 * i", "3 * i + 2", "i ^ 1"});
    const auto store = "out[" + place + "] " + pick({"=", "=", "=", "+="}) + " v;";
    const auto test = condition();
    return text + pick({store, store, "if (" + test + ") " + store,
                        "if (" + test + ") " + store + " else out[" + place + "] = 7;",
                        string("out[2 * i] = v; out[2 * i + 1] = ~v;"),
                        string("out[3 * i] = v; out[3 * i + 2] = ~v;")});
  }

  RandomKernel& kernel_;
  std::mt19937 random_;
};

}  // namespace

RandomKernel::RandomKernel(unsigned seed) { Writer(*this, seed).write(); }

unsigned seed_count(unsigned usual) {
  return static_cast<unsigned>(
      std::stoul(environment_variable("OUTSPAN_TEST_SEEDS").value_or(std::to_string(usual))));
}

}  // namespace outspan::testing
