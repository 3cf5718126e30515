/* GrOUT's first example, which prints 1 to 100:
 *   ./dev exec cc examples/grout/increment.c -loutspan -o increment && ./dev exec ./increment */
#include <inttypes.h>
#include <outspan/polyglot.h>
#include <stdio.h>
#include <stdlib.h>

static void check(outspan_status status) {
  if (status == OUTSPAN_OK) return;
  (void)fprintf(stderr, "%s\n", outspan_last_error());
  exit(1);
}

int main(void) {
  outspan_polyglot* polyglot = NULL;
  outspan_value cu, kernel, array, launch, result;
  check(outspan_polyglot_open(NULL, 0, &polyglot));
  check(outspan_polyglot_eval(polyglot, outspan_text("controller"), outspan_text("CU"), &cu));

  const outspan_value declaration[] = {outspan_text("__global__ void increment(int *a, int n) {\n"
                                                    "  int i = blockIdx.x * blockDim.x + threadIdx.x;\n"
                                                    "  if (i < n) a[i] += 1;\n"
                                                    "}"),
                                       outspan_text("increment"), outspan_text("pointer, sint32")};
  check(outspan_object_invoke(cu.as.object, "buildkernel", declaration, 3, &kernel));

  const int64_t n = 100;
  const outspan_value layout[] = {outspan_text("int"), outspan_integer(n)};
  check(outspan_object_invoke(cu.as.object, "DeviceArray", layout, 2, &array));
  for (int64_t i = 0; i < n; ++i) {
    const outspan_value element = outspan_integer(i);
    check(outspan_object_set(array.as.object, i, &element));
  }

  const outspan_value sizes[] = {outspan_integer(1), outspan_integer(128)};
  const outspan_value arguments[] = {array, outspan_integer(n)};
  check(outspan_object_call(kernel.as.object, sizes, 2, &launch));
  check(outspan_object_call(launch.as.object, arguments, 2, &result));
  for (int64_t i = 0; i < n; ++i) {
    check(outspan_object_get(array.as.object, i, &result));
    printf("%" PRId64 "\n", result.as.integer);
  }

  check(outspan_polyglot_close(polyglot));
  outspan_value_release(&launch);
  outspan_value_release(&array);
  outspan_value_release(&kernel);
  outspan_value_release(&cu);
  outspan_polyglot_release(polyglot);
  return 0;
}
