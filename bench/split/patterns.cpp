#include "patterns.hpp"

namespace outspan::bench {
namespace {

constexpr std::int64_t kSide = 8192, kCount = kSide * kSide, kFactor = 2048, kRows = 1 << 21, kRowLength = 16;
constexpr std::int64_t kReach = 4096;

int noise(std::uint64_t index) { return static_cast<int>(index * 0x9e3779b97f4a7c15 >> 40); }

Contents input(std::uint64_t count) {
  return {count, [](std::uint64_t index) { return noise(index) & 255; }};
}
Contents output(std::uint64_t count, bool is_read = false) { return {count, noise, is_read, true}; }

/// Indices below `limit`, each within kReach of its own index divided by `ratio`.
Contents nearby(std::uint64_t count, std::int64_t ratio, std::int64_t limit) {
  return {count, [=](std::uint64_t index) {
            const auto place =
                static_cast<std::int64_t>(index) / ratio + noise(index) % (2 * kReach) - kReach;
            return static_cast<int>(std::clamp<std::int64_t>(place, 0, limit - 1));
          }};
}

Geometry line(std::int64_t threads, std::int64_t block = 256) {
  return {{threads / block, 1, 1}, {block, 1, 1}};
}
Geometry square(std::int64_t side, std::int64_t width = 16, std::int64_t height = 16) {
  return {{side / width, side / height, 1}, {width, height, 1}};
}

std::string kernel(const std::string& arrays, const std::string& body) {
  return "__global__ void k(int *out, " + arrays + ", int n) {" + body + "}";
}

Pattern unary(std::string name, const std::string& body, Geometry geometry, Contents result, std::int64_t n) {
  return {std::move(name), kernel("const int *in", body), geometry, {std::move(result), input(kCount)}, {n}};
}

Pattern product(std::string name, const std::string& body) {
  constexpr auto kAll = kFactor * kFactor;
  return {std::move(name), kernel("const int *a, const int *b", body + "out[y * n + x] = s;"),
          square(kFactor), {output(kAll), input(kAll), input(kAll)},
          {kFactor},       true};
}

}  // namespace

std::vector<Pattern> patterns() {
  const std::string index = "int i = blockIdx.x * blockDim.x + threadIdx.x;";
  const std::string place =
      "int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;";
  const std::string stride =
      "for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += blockDim.x * gridDim.x)";
  const auto small_grid = line(64 * 256);
  const Contents starts{kRows + 1, [](std::uint64_t row) {
                          return static_cast<int>(row * kRowLength + (row % kRows == 0 ? 0 : noise(row) % 8));
                        }};
  return {
      unary("sum-by-shuffles",
            "int s = 0;" + stride +
                "s += in[i]; for (int d = 16; d > 0; d /= 2) s += __shfl_down_sync(~0u, s, d);"
                "if (threadIdx.x % 32 == 0) atomicAdd(out, s);",
            small_grid, output(1, true), kCount),
      unary("running-sum", "int s = 0;" + stride + "out[i] = s += in[i];", small_grid, output(kCount),
            kCount),
      unary("histogram", index + "atomicAdd(out + in[i], 1);", line(kCount), output(256, true), kCount),
      unary(
          "shared-histogram",
          "__shared__ int bins[256]; bins[threadIdx.x] = 0; __syncthreads();" + stride +
              "atomicAdd(bins + in[i], 1); __syncthreads(); atomicAdd(out + threadIdx.x, bins[threadIdx.x]);",
          small_grid, output(256, true), kCount),
      unary("column-sums", index + "int s = 0; for (int r = 0; r < n; ++r) s += in[r * n + i]; out[i] = s;",
            line(kSide), output(kSide), kSide),
      {"transposed-times-vector",
       kernel("const int *a, const int *v",
              index + "int s = 0; for (int r = 0; r < n; ++r) s += a[r * n + i] * v[r]; out[i] = s;"),
       line(kSide),
       {output(kSide), input(kCount), input(kSide)},
       {kSide}},
      unary("transposition", place + "out[x * n + y] = in[y * n + x];", square(kSide), output(kCount), kSide),
      unary(
          "tiled-transposition",
          place +
              "__shared__ int tile[16][17]; tile[threadIdx.y][threadIdx.x] = in[y * n + x]; __syncthreads();"
              "out[(blockIdx.x * 16 + threadIdx.y) * n + blockIdx.y * 16 + threadIdx.x] = "
              "tile[threadIdx.x][threadIdx.y];",
          square(kSide), output(kCount), kSide),
      product("plain-product",
              place + "int s = 0; for (int j = 0; j < n; ++j) s += a[y * n + j] * b[j * n + x];"),
      product("tiled-product",
              place +
                  "__shared__ int left[16][16], right[16][16]; int u = threadIdx.x, v = threadIdx.y, s = 0;"
                  "for (int t = 0; t < n; t += 16) { left[v][u] = a[y * n + t + u]; right[v][u] = b[(t + v) "
                  "* n + x];"
                  "__syncthreads(); for (int j = 0; j < 16; ++j) s += left[v][j] * right[j][u]; "
                  "__syncthreads(); }"),
      unary(
          "3-d-stencil",
          place +
              "int z = blockIdx.z, i = (z * n + y) * n + x; out[i] = in[i - (x > 0)] + in[i + (x < n - 1)] +"
              "in[y > 0 ? i - n : i] + in[y < n - 1 ? i + n : i] + in[z > 0 ? i - n * n : i] + in[z < "
              "gridDim.z - 1 ? i + n * n : i];",
          {{8, 32, kCount / 256 / 256}, {32, 8, 1}}, output(kCount), 256),
      unary("planes",
            index + "int s = 0; for (int c = 0; c < gridDim.y * 8; ++c) s += in[c * n + i]; out[i] = s;",
            line(kCount / 8), output(kCount / 8), kCount / 8),
      unary("flat-index", index + "out[i] = in[i / n * n + n - 1 - i % n];", line(kCount), output(kCount),
            kSide),
      unary("torus",
            place + "out[y * n + x] = in[(y + 1) % n * n + x] + in[(y + n - 1) % n * n + x] + in[y * n + (x "
                    "+ 1) % n];",
            square(kSide, 32, 8), output(kCount), kSide),
      {"sparse-rows",
       kernel("const int *starts, const int *columns, const int *values, const int *v",
              index + "int s = 0; for (int j = starts[i]; j < starts[i + 1]; ++j) s += values[j] * "
                      "v[columns[j]]; out[i] = s;"),
       line(kRows),
       {output(kRows), starts, nearby(kRows * kRowLength, kRowLength, kRows), input(kRows * kRowLength),
        input(kRows)},
       {kRows}},
      {"gather",
       kernel("const int *in, const int *index", index + "out[i] = in[index[i]];"),
       line(kCount / 2),
       {output(kCount / 2), input(kCount / 2), nearby(kCount / 2, 1, kCount / 2)},
       {kCount / 2}},
      {"chosen-pointer",
       "__device__ __noinline__ int at(const int *p, int i) { return p[i]; }" +
           kernel("const int *a, const int *b", index + "out[i] = at(i < n ? a : b - n, i);"),
       line(kCount),
       {output(kCount), input(kCount / 2), input(kCount / 2)},
       {kCount / 2}},
  };
}

}  // namespace outspan::bench
