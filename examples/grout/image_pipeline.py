"""Sharpens an image at its edges and blurs it elsewhere: outspan python image_pipeline.py"""

import numpy as np
import polyglot

SOURCE = """
__global__ void convolve(const float *in, float *out, const float *filter, int diameter, int side) {
  extern __shared__ float weights[];
  for (int i = threadIdx.y * blockDim.x + threadIdx.x; i < diameter * diameter; i += blockDim.x * blockDim.y)
    weights[i] = filter[i];
  __syncthreads();
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= side || y >= side) return;
  float sum = 0;
  for (int j = 0; j < diameter; ++j) {
    for (int i = 0; i < diameter; ++i) {
      int row = min(max(y + j - diameter / 2, 0), side - 1);
      int column = min(max(x + i - diameter / 2, 0), side - 1);
      sum += weights[j * diameter + i] * in[row * side + column];
    }
  }
  out[y * side + x] = sum;
}

__global__ void blend(const float *image, const float *blurred, const float *dx, const float *dy, float *out,
                      int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  float edge = fminf(sqrtf(dx[i] * dx[i] + dy[i] * dy[i]), 1), sharp = 1.5f * image[i] - 0.5f * blurred[i];
  out[i] = edge * __saturatef(sharp) + (1 - edge) * blurred[i];
}"""
SIDE = 200

rows, columns = np.indices((SIDE, SIDE))
pixels = 0.7 * (np.hypot(rows - 90, columns - 110) < 50) + 0.1 * np.random.default_rng(1).random((SIDE, SIDE))
sobel = np.outer([1, 2, 1], [-1, 0, 1]) / 2
filters = [np.outer([1, 4, 6, 4, 1], [1, 4, 6, 4, 1]) / 256, sobel, sobel.T]

cu = polyglot.eval(language="controller", string="CU")
convolve = cu.buildkernel(SOURCE, "convolve", "const pointer, pointer, const pointer, sint32, sint32")
blend = cu.buildkernel(SOURCE, "blend", "const pointer, " * 4 + "pointer, sint32")
image, result, *filtered = (cu.DeviceArray("float", SIDE, SIDE) for _ in range(5))
for y in range(SIDE):
    for x in range(SIDE):
        image[y][x] = pixels[y, x]

blocks = (SIDE + 15) // 16
for weights, out in zip(filters, filtered, strict=True):
    on_device = cu.DeviceArray.map("float", weights.ravel().tolist())
    convolve((blocks, blocks), (16, 16), 4 * weights.size)(image, out, on_device, len(weights), SIDE)
blend((SIDE * SIDE + 255) // 256, 256)(image, *filtered, result, SIDE * SIDE)

blurred, dx, dy = (
    (np.lib.stride_tricks.sliding_window_view(np.pad(pixels, len(f) // 2, "edge"), f.shape) * f).sum((2, 3))
    for f in filters
)
edge = np.minimum(np.hypot(dx, dy), 1)
expected = edge * np.clip(1.5 * pixels - 0.5 * blurred, 0, 1) + (1 - edge) * blurred
np.testing.assert_allclose([list(row) for row in result], expected, atol=1e-5)
print(f"The mean brightness is {sum(sum(row) for row in result) / SIDE**2:.4f}.")
