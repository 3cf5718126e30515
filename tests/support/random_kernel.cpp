#include "support/random_kernel.hpp"

#include <fmt/format.h>

#include "base/posix.hpp"

namespace outspan::testing {
namespace {

using std::string;
using Family = RandomKernel::Family;
using Sizes = RandomKernel::Sizes;
using Threads = std::array<int, 3>;

constexpr const char* kThread = "blockIdx.x * (I)blockDim.x + threadIdx.x";

int between(std::mt19937& random, int low, int high) {
  return low + static_cast<int>(random() % static_cast<unsigned>(high - low + 1));
}

class Writer {
public:
  Writer(RandomKernel& kernel, unsigned seed) : kernel_(kernel), random_(seed) {}

  void write() {
    const auto [type, bytes] = pick<std::pair<const char*, std::uint64_t>>({{"unsigned char", 1},
                                                                            {"unsigned short", 2},
                                                                            {"unsigned", 4},
                                                                            {"unsigned", 4},
                                                                            {"unsigned long long", 8}});
    kernel_.element_bytes = bytes;
    const int family = between(0, 19);
    kernel_.family = family < 9    ? Family::Map
                     : family < 14 ? Family::Carried
                     : family < 19 ? Family::Matrix
                                   : Family::Unprovable;
    const auto body = kernel_.family == Family::Map       ? for_each_element(value() + store())
                      : kernel_.family == Family::Carried ? carried()
                      : kernel_.family == Family::Matrix  ? matrix()
                                                          : unprovable();
    kernel_.source = fmt::format(
        "typedef {} T; typedef {} I;\n"
        "__constant__ int offsets[] = {{-9, 2, 0, 31}};\n"
        "__device__ __noinline__ T pair(const T* a, I i) {{ return a[i] - a[i + 1]; }}\n"
        "__global__ void k(T* out, const T* in, const T* table, const int* index, unsigned* totals, int n, "
        "int p, "
        "int w) {{\nconst int h = n / w;\n{}\n}}",
        type, pick<const char*>({"int", "int", "unsigned", "size_t", "long long"}), body);
  }

private:
  int between(int low, int high) { return testing::between(random_, low, high); }
  template <class T = string>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[random_() % choices.size()];
  }
  void needs(std::function<Threads(const Sizes&)> threads) { kernel_.threads = std::move(threads); }

  /// Runs `work` at most once for each i in [0, n).
  string for_each_element(const string& work) {
    auto& block = kernel_.block;
    block[0] = pick<std::uint32_t>({1, 7, 32, 48, 64, 128});
    const int form = between(0, 8), chunk = between(2, 9);
    needs([=](const Sizes& sizes) {
      return Threads{form <= 1 ? sizes.n : form <= 3 ? sizes.n / chunk : 0, 1, 1};
    });
    switch (form) {
      case 0: return fmt::format("I i = {}; if (i < n) {{ {} }}", kThread, work);
      case 1: return fmt::format("I i = {}; if (i >= n) return; {}", kThread, work);
      case 2:
        return fmt::format("I t = {0}; for (I i = t * {1}; i < (t + 1) * {1} && i < n; ++i) {{ {2} }}",
                           kThread, chunk, work);
      case 3:
        return fmt::format(
            "for (int j = 0; j < {0}; ++j) {{ I i = (blockIdx.x * {0} + j) * blockDim.x + threadIdx.x; if (i "
            "< n) {{ {1} }} }}",
            chunk, work);
      case 4:
      case 5: return grid_stride(work);
      case 6:
        block[0] = 4;
        needs([](const Sizes& sizes) { return Threads{sizes.n / sizes.w, 1, 1}; });
        return fmt::format("I r = {}; if (r < h) for (int c = 0; c != w; ++c) {{ I i = r * w + c; {} }}",
                           kThread, work);
      default:
        block = {pick<std::uint32_t>({4, 8, 16, 19}), pick<std::uint32_t>({1, 2, 3}),
                 pick<std::uint32_t>({1, 2})};
        needs([](const Sizes& sizes) { return Threads{sizes.w, 4, sizes.n / sizes.w / 4 + 1}; });
        return fmt::format(
            "I x = {}, y = blockIdx.y * blockDim.y + threadIdx.y, z = blockIdx.z * blockDim.z + "
            "threadIdx.z;\n"
            "I i = (z * 4 + y) * w + x; if (x < w && y < 4 && i < n) {{ {} }}",
            kThread, work);
    }
  }

  string grid_stride(const string& work) {
    return between(0, 2) > 0
               ? fmt::format("for (I i = {}; i < n; i += blockDim.x * gridDim.x) {{ {} }}\n", kThread, work)
               : fmt::format(
                     "for (int i = n - 1 - (int)({}); i >= 0; i -= blockDim.x * gridDim.x) {{ {} }}\n",
                     kThread, work);
  }

  string read() {
    if (between(0, 15) == 0) {
      kernel_.has_opaque_index = true;
      return pick({"in[in[i] % n]", "in[(unsigned)i * 2654435761u % n]", "in[i * i % 97]",
                   "in[(unsigned short)(i * 40) / 100]", "in[(int)(i * 0.7f)]"});
    }
    if (between(0, 3) == 0) {
      return pick({"in[(i + p) % n]", "in[(i + n - w) % n]", "in[i == 0 ? n - 1 : i - 1]",
                   "in[i % w * h + i / w]", "in[(i / w + 1) % h * w + (i + p) % w]", "in[index[i]]",
                   "in[2 * index[n - 1 - i] + 1]", "in[index[index[i]] + p]", "in[i + 2 * n]",
                   "in[i + 9 + offsets[i % 3 + (p & 1)]]", "pair(in, i)", "pair(in + p, 2 * i)",
                   "(i % 3 ? in : table)[i & 255]", "*(in[i] & 2 ? in + i : table + p)",
                   "*(p > 20 ? in + n + i : in + i)"});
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

  /// Defines v.
  string value() {
    string text = "T v = " + read() + ";\n";
    for (int more = between(0, 3); more > 0; --more) {
      const auto test = condition(), other = read();
      text +=
          pick({"v = v * 3 + " + other + ";\n", fmt::format("if ({}) v ^= {};\n", test, other),
                string("for (int d = 0; d < p; d += 3) v += in[i + d];\n"),
                string("for (int d = -2; d <= 2; ++d) if ((int)i + d >= 0) v += in[i + d];\n"),
                string("for (int d = p; d > 0 && in[i + d] > 50; --d) ++v;\n"),
                string("for (int c = 0; c < p % 4; ++c) v += in[c * n + i];\n"),
                string("for (int j = index[i]; j < index[i + 1]; ++j) v += in[j];\n"), update("v") + "\n"});
    }
    return text;
  }

  /// All of a kernel's updates of one element are of one kind, so their order does not matter.
  string update(const string& operand) {
    const auto [name, start] = pick<std::pair<const char*, int>>(
        {{"Add", 0}, {"Add", 0}, {"Min", 40}, {"Max", 80}, {"And", 120}, {"Or", 160}, {"Xor", 200}});
    return fmt::format("atomic{}(totals + {} + {}, (unsigned)({}) * 2654435761u);", name, start,
                       pick({string("p % 32"), "(" + operand + ") % 32", string("threadIdx.x % 32")}),
                       operand);
  }

  string store() {
    const string place = pick({"i", "i", "i", "n - 1 - i", "i + p", "2 * i", "3 * i + 2", "i ^ 1",
                               "i % w * h + i / w", "(i + p) % n"});
    const auto plain = "out[" + place + "] " + pick({"=", "=", "=", "+="}) + " v;";
    const auto test = condition();
    return pick({plain, plain, "if (" + test + ") " + plain,
                 "if (" + test + ") " + plain + " else out[" + place + "] = 7;",
                 string("out[2 * i] = v; out[2 * i + 1] = ~v;"),
                 string("out[3 * i] = v; out[3 * i + 2] = ~v;")});
  }

  /// A loop on a small grid, with state and code around it. Each thread has out[3 * n + t] to itself.
  string carried() {
    kernel_.block[0] = pick<std::uint32_t>({32, 32, 64});
    needs([](const Sizes&) { return Threads{0, 1, 1}; });
    const auto start = "const I t = " + string(kThread) +
                       ";\nT s = " + pick({"0", "p", "table[threadIdx.x]", "out[3 * n + t]"}) + ";\n";
    const std::array<std::array<string, 3>, 8> states{{
        {"", "s += v;", ""},
        {"", "s = s * 5 + v; out[i] = s;", ""},
        {"", "out[3 * n + t] = s = max(s, v);", ""},
        {"bool seen = false; unsigned long long wide = 1;",
         "if (seen) s ^= v; seen = v & 1; wide = wide * 7 + v;", "s += seen + (wide >> 30);"},
        {"out[3 * n + t] = 1;", "out[3 * n + t] += v;", ""},
        {"T own[5] = {1, 2, 3, 4, 5};", "own[v % 5] += v;", "s += own[p % 5] ^ own[0];"},
        {"__shared__ T part[64]; part[threadIdx.x] = s;", "part[threadIdx.x] += v;",
         "__syncthreads(); s = part[blockDim.x - 1 - threadIdx.x];"},
        {"__shared__ unsigned bins[16]; if (threadIdx.x < 16) bins[threadIdx.x] = p; __syncthreads();",
         "atomicAdd(bins + v % 16, v);", "__syncthreads(); s += bins[threadIdx.x % 16];"},
    }};
    const auto& [ahead, inside, after] = states.at(random_() % states.size());
    const auto work = value() + inside, reduction = update("s");
    const auto end = pick({
        string("out[3 * n + t] ^= s;"),
        "for (int d = 16; d > 0; d /= 2) s += __shfl_down_sync(~0u, (unsigned long long)s, d);\nif (t % 32 "
        "== 0) " +
            reduction,
        string("__shared__ T tree[64]; tree[threadIdx.x] = s; __syncthreads();\n"
               "for (int d = blockDim.x / 2; d > 0; d /= 2) { if (threadIdx.x < d) tree[threadIdx.x] += "
               "tree[threadIdx.x + d]; __syncthreads(); }\n"
               "if (threadIdx.x == 0) out[2 * n + blockIdx.x] = tree[0];"),
        string("unsigned old = totals[255], seen_before;\n"
               "do { seen_before = old; old = atomicCAS(totals + 255, old, max(old, (unsigned)s)); } while "
               "(old != seen_before);"),
    });
    return start + ahead + "\n" + grid_stride(work) + after + "\n" + end;
  }

  /// `in` is one or two matrices of h rows and w columns.
  string matrix() {
    const int form = between(0, 7);
    const bool is_flat = form <= 1;
    kernel_.block = is_flat ? Dim3{pick<std::uint32_t>({8, 16, 32, 40}), 1, 1}
                    : form == 5
                        ? Dim3{8, 8, 1}
                        : Dim3{pick<std::uint32_t>({8, 16, 19, 32}), pick<std::uint32_t>({1, 4, 8}), 1};
    needs([=](const Sizes& sizes) { return Threads{sizes.w, is_flat ? 1 : sizes.n / sizes.w, 1}; });
    const auto start = "I x = " + string(kThread) + ", y = blockIdx.y * blockDim.y + threadIdx.y;\n";
    const auto guarded = start + "if (x >= w || y >= h) return;\n";
    switch (form) {
      case 0:
        return guarded +
               "T s = p; for (int r = 0; r < h; ++r) s = s * 3 + in[r * w + x] * table[r]; out[x] = s;";
      case 1:
        return guarded +
               "for (int r = 1; r < h; ++r) out[r * w + x] += out[(r - 1) * w + x] + in[r * w + w - 1 - x];";
      case 2:
        return guarded + pick({"out[x * h + y] = in[y * w + x];",
                               "out[y * w + x] += in[x * h + y] + in[y * w + x + p];"});
      case 3:
        return guarded +
               "if (x < y && y < w) { T t = out[y * w + x]; out[y * w + x] = out[x * w + y]; out[x * w + y] "
               "= t; }";
      case 4:
        return guarded + "T s = 0; for (int j = 0; j < h; ++j) s += in[y * h + j] * in[" +
               pick({"n + ", "", "4000 + "}) + "j * w + x]; out[y * w + x] = s;";
      case 5:
        return start +
               "__shared__ T a[8][8], b[8][8]; T s = 0; const int u = threadIdx.x, v = threadIdx.y;\n"
               "for (int t = 0; t < h; t += 8) {\n"
               "a[v][u] = y < h && t + u < h ? in[y * h + t + u] : 0; b[v][u] = x < w && t + v < h ? in[n + "
               "(t + v) * w + x] : 0;\n"
               "__syncthreads(); for (int j = 0; j < 8; ++j) s += a[v][j] * b[j][u]; __syncthreads(); }\n"
               "if (x < w && y < h) out[y * w + x] = s;";
      case 6:
        return guarded +
               "out[y * w + x] = in[(y + h - 1) % h * w + x] + in[(y + 1) % h * w + (x + 1) % w] - in[y * w "
               "+ (x + w - 1) % w];";
      default:
        return guarded + "atomicAdd(totals + " + pick({"x", "y"}) + ", in[max((int)x - 1, 0) * h + y]);";
    }
  }

  string unprovable() {
    kernel_.has_opaque_index = true;
    kernel_.block[0] = 32;
    needs([](const Sizes& sizes) { return Threads{sizes.n, 1, 1}; });
    return "I i = " + string(kThread) + "; if (i >= n) return;\n" +
           pick({"out[atomicAdd(totals, 1) % n] = p;", "out[(unsigned)in[i] * 40503u % n] = p;",
                 "out[i] = in[i]; __threadfence(); if (atomicInc(totals + 1, ~0u) % n == 0) totals[2] = p;",
                 "int j = i; while (j > 0 && in[j] % 4) j = (j - 1) / 2; out[i] = in[j];",
                 "out[i] = in[(unsigned)i * 0x10000001u % 20000];"});
  }

  RandomKernel& kernel_;
  std::mt19937 random_;
};

unsigned count_from(const char* variable, unsigned usual) {
  return static_cast<unsigned>(std::stoul(environment_variable(variable).value_or(std::to_string(usual))));
}

}  // namespace

RandomKernel::RandomKernel(unsigned seed) { Writer(*this, seed).write(); }

Sizes RandomKernel::sizes(std::mt19937& random) const {
  Sizes sizes{.p = between(random, 0, 40), .w = between(random, family == Family::Matrix ? 60 : 9, kWidest)};
  sizes.n = sizes.w * between(random, 20, kTallest);
  const auto needed = threads(sizes);
  // Enough blocks, and sometimes too few or too many.
  for (std::size_t axis = 0; axis < 3; ++axis) {
    const auto enough = static_cast<int>(divide_up(needed.at(axis), block.at(axis)));
    const int more = needed.at(axis) == 1 ? 0 : std::array{0, 0, 0, -1, 3}.at(random() % 5);
    sizes.grid.at(axis) = needed.at(axis) == 0 ? between(random, 1, 4) : std::max(enough + more, 1);
  }
  return sizes;
}

std::vector<int> RandomKernel::indices(std::mt19937& random) {
  constexpr int kCount = kWidest * kTallest;
  const int spread = between(random, 1, 30);
  std::vector<int> all;
  for (int i = 0; i <= kCount; ++i)
    all.push_back(std::clamp(i + between(random, -spread, spread), 0, kCount));
  return all;
}

unsigned seed_count(unsigned usual) {
#ifdef __SANITIZE_ADDRESS__
  usual /= 3;  // Each takes several times as long.
#endif
  return count_from("OUTSPAN_TEST_SEEDS", usual);
}

unsigned launches_for_each_seed(unsigned usual) { return count_from("OUTSPAN_TEST_LAUNCHES", usual); }

}  // namespace outspan::testing
