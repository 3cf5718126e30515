/* A chain of tiny launches. Its options come from the variables OUTSPAN_<NAME>. To profile it after
 * ./dev bench launches has built it:
 *   ./dev exec perf record -g bench_chain 1000000 */
#include <outspan/outspan.h>

#include "chain.h"

enum { kThreads = 32 };

static void check(outspan_status status) {
  if (status == OUTSPAN_OK) return;
  (void)fprintf(stderr, "%s\n", outspan_last_error());
  exit(1);
}

static void chain(outspan_context* cu, outspan_kernel* step, const outspan_array* x, long begin, long end) {
  const outspan_geometry geometry = {.grid = {1, 1, 1}, .block = {kThreads, 1, 1}};
  for (long i = begin; i < end; ++i) {
    const outspan_argument arguments[] = {{.kind = OUTSPAN_ARRAY, .value.array = x},
                                          {.kind = OUTSPAN_REAL, .value.real = (double)i}};
    check(outspan_launch(step, &geometry, arguments, 2));
  }
  check(outspan_sync(cu));
}

int main(int count, char** words) {
  const long links = links_wanted(count, words);
  const outspan_source source = {
      .text = "__global__ void k(unsigned *x, double t) { x[threadIdx.x] = 3 * x[threadIdx.x] + (int)t; }"};
  const uint64_t length = kThreads;
  outspan_context* cu = NULL;
  outspan_kernel* step = NULL;
  outspan_array* x = NULL;
  check(outspan_connect(NULL, 0, &cu));
  check(outspan_buildkernel(cu, &source, "k", NULL, &step));
  check(outspan_zeros(cu, "uint32", &length, 1, &x));

  chain(cu, step, x, 0, kWarmUp);
  const double start = microseconds();
  chain(cu, step, x, kWarmUp, kWarmUp + links);
  const double each = (microseconds() - start) / (double)links;

  unsigned values[kThreads];
  check(outspan_array_read(x, values, sizeof values));
  printf("%.3f %u\n", each, values[kThreads - 1]);
  check(outspan_close(cu));
  outspan_array_release(x);
  outspan_kernel_release(step);
  outspan_context_release(cu);
  return 0;
}
