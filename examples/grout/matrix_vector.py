"""Multiplies a dense matrix by a vector in one launch, which splits by itself when the matrix does not fit:
outspan python --outspan.device_memory=1MiB matrix_vector.py
"""

import numpy as np
import polyglot

SOURCE = """
__global__ void multiply(const float *matrix, const float *x, float *y, int rows, int columns) {
  for (int row = blockIdx.x * blockDim.x + threadIdx.x; row < rows; row += blockDim.x * gridDim.x) {
    float sum = 0;
    for (int j = 0; j < columns; ++j) sum += matrix[row * columns + j] * x[j];
    y[row] = sum;
  }
}"""
ROWS, COLUMNS = 4096, 256

cu = polyglot.eval(language="controller", string="CU")
multiply = cu.buildkernel(SOURCE, "multiply", "const pointer, const pointer, pointer, sint32, sint32")
matrix, x, y = (cu.DeviceArray("float", size) for size in (ROWS * COLUMNS, COLUMNS, ROWS))

fill = polyglot.eval(
    language="js", string="(a, m) => { for (let i = 0; i < a.length; i++) a[i] = i % m - (m >> 1) }"
)
fill(matrix, 101)
fill(x, 7)
multiply(16, 32)(matrix, x, y, ROWS, COLUMNS)

# The sums are small integers, which floats hold exactly.
expected = (np.arange(ROWS * COLUMNS) % 101 - 50).reshape(ROWS, COLUMNS) @ (np.arange(COLUMNS) % 7 - 3)
np.testing.assert_array_equal(list(y), expected)
print("The product starts with", y[:4])
