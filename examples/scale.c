/* Scales an array of 4 MB on a device of 1 MiB:
 *   ./dev exec cc examples/scale.c -loutspan -o scale && ./dev exec ./scale */
#include <inttypes.h>
#include <outspan/outspan.h>
#include <stdio.h>
#include <stdlib.h>

static void check(outspan_status status) {
  if (status == OUTSPAN_OK) return;
  (void)fprintf(stderr, "%s\n", outspan_last_error());
  exit(1);
}

int main(void) {
  const outspan_pair options[] = {{"device_memory", "1MiB"}};
  outspan_context* cu = NULL;
  check(outspan_connect(options, 1, &cu));

  const outspan_source source = {.text =
                                     "__global__ void scale(float *x, float a, size_t n) {\n"
                                     "  size_t i = blockIdx.x * (size_t)blockDim.x + threadIdx.x;\n"
                                     "  if (i < n) x[i] *= a;\n"
                                     "}"};
  outspan_kernel* scale = NULL;
  check(outspan_buildkernel(cu, &source, "scale", NULL, &scale));

  const uint64_t n = 1000000;
  float value = 1.5F;
  outspan_array* x = NULL;
  check(outspan_zeros(cu, "float", &n, 1, &x));
  check(outspan_array_fill(x, &value, sizeof value));

  const outspan_geometry geometry = {.grid = {((int64_t)n + 255) / 256, 1, 1}, .block = {256, 1, 1}};
  const outspan_argument arguments[] = {{.kind = OUTSPAN_ARRAY, .value.array = x},
                                        {.kind = OUTSPAN_REAL, .value.real = 2.0},
                                        {.kind = OUTSPAN_UNSIGNED, .value.unsigned_integer = n}};
  check(outspan_launch(scale, &geometry, arguments, 3));

  const outspan_index end = {.kind = OUTSPAN_AT, .start = -1};
  outspan_array* last = NULL;
  uint64_t pieces = 0;
  check(outspan_array_index(x, &end, 1, &last));
  check(outspan_array_read(last, &value, sizeof value));
  check(outspan_counter(cu, "pieces", &pieces));
  printf("x[%" PRIu64 "] = %g, after %" PRIu64 " pieces\n", n - 1, value, pieces);

  check(outspan_close(cu));
  outspan_array_release(last);
  outspan_array_release(x);
  outspan_kernel_release(scale);
  outspan_context_release(cu);
  return 0;
}
