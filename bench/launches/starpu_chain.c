/* A chain of StarPU's tasks on one handle. They take no arguments, and are empty but for the two operations
 * that give Outspan's result. The benchmark compiles this itself, so that nothing else needs StarPU. */
#include <starpu.h>

#include "chain.h"

static void step(void* buffers[], void* unused) {
  (void)unused;
  unsigned* state = (unsigned*)STARPU_VARIABLE_GET_PTR(buffers[0]);
  state[0] = 3 * state[0] + state[1]++;
}

static struct starpu_codelet codelet = {.cpu_funcs = {step}, .nbuffers = 1, .modes = {STARPU_RW}};

static void chain(starpu_data_handle_t handle, long links) {
  for (long i = 0; i < links; ++i) {
    struct starpu_task* task = starpu_task_create();
    task->cl = &codelet;
    task->handles[0] = handle;
    if (starpu_task_submit(task) != 0) exit(1);
  }
  starpu_task_wait_for_all();
}

int main(int count, char** words) {
  const long links = links_wanted(count, words);
  if (starpu_init(NULL) != 0) return 1;
  unsigned state[2] = {0, 0};
  starpu_data_handle_t handle;
  starpu_variable_data_register(&handle, STARPU_MAIN_RAM, (uintptr_t)state, sizeof state);

  chain(handle, kWarmUp);
  const double start = microseconds();
  chain(handle, links);
  const double each = (microseconds() - start) / (double)links;

  starpu_data_unregister(handle);
  starpu_shutdown();
  printf("%.3f %u\n", each, state[0]);
  return 0;
}
