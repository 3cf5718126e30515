/* The work has a thread of its own. Ruby cannot say whether an interrupt will raise without running it, and
 * on the same thread, running it could jump over the runtime's C++ frames. */
#include "errand.h"

#include <pthread.h>
#include <ruby/thread.h>
#include <stdatomic.h>
#include <stdbool.h>

typedef struct Errand {
  outspan_status (*work)(void*);
  void* input;
  outspan_status status;
  char* message;
  pthread_t thread;
  bool is_joined;
  atomic_bool is_cancelled;
} Errand;

static _Thread_local const Errand* own_errand;

static int is_cancelled(void) { return own_errand != NULL && atomic_load(&own_errand->is_cancelled); }

void init_errands(void) { outspan_set_interrupt_check(is_cancelled); }

void fail(outspan_status status, const char* message) {
  static const char* const classes[] = {[OUTSPAN_COMPILE_ERROR] = "Outspan::CompileError",
                                        [OUTSPAN_ARGUMENT_ERROR] = "Outspan::ArgumentError",
                                        [OUTSPAN_KERNEL_ERROR] = "Outspan::KernelError",
                                        [OUTSPAN_CAPACITY_ERROR] = "Outspan::CapacityError",
                                        [OUTSPAN_WORKER_ERROR] = "Outspan::WorkerError",
                                        [OUTSPAN_INDEX_ERROR] = "Outspan::IndexError",
                                        [OUTSPAN_INTERRUPTED] = "Interrupt",
                                        [OUTSPAN_INTERNAL_ERROR] = "Outspan::InternalError"};
  VALUE text = rb_funcall(rb_utf8_str_new_cstr(message), rb_intern("scrub"), 0);
  rb_exc_raise(rb_exc_new_str(rb_path2class(classes[status]), text));
}

void check(outspan_status status) {
  if (status != OUTSPAN_OK) fail(status, outspan_last_error());
}

/* It looks up now and then, as before Ruby 3.3 a signal does not always call an unblocking function. */
static void* doze(void* data) {
  enum { kSecond = 1000000000, kNap = kSecond / 20 };
  Errand* errand = data;
  struct timespec now;
  clock_gettime(CLOCK_REALTIME, &now);
  const long later = now.tv_nsec + kNap;
  const struct timespec end = {now.tv_sec + later / kSecond, later % kSecond};
  errand->is_joined = pthread_timedjoin_np(errand->thread, NULL, &end) == 0;
  return NULL;
}

static void* perform(void* data) {
  Errand* errand = data;
  own_errand = errand;
  errand->status = errand->work(errand->input);
  if (errand->status != OUTSPAN_OK) errand->message = strdup(outspan_last_error());
  return NULL;
}

static void* join(void* data) {
  Errand* errand = data;
  pthread_join(errand->thread, NULL);
  errand->is_joined = true;
  return NULL;
}

static VALUE await(VALUE data) {
  Errand* errand = (Errand*)data;
  while (!errand->is_joined) rb_thread_call_without_gvl(doze, errand, NULL, NULL);
  if (errand->status != OUTSPAN_OK)
    fail(errand->status, errand->message != NULL ? errand->message : "The host has no memory left.");
  return Qnil;
}

static VALUE finish(VALUE data) {
  Errand* errand = (Errand*)data;
  atomic_store(&errand->is_cancelled, true);
  /* This form never raises, but does nothing if another interrupt is pending. */
  if (!errand->is_joined) rb_thread_call_without_gvl2(join, errand, NULL, NULL);
  if (!errand->is_joined) join(errand);
  free(errand->message);
  return Qnil;
}

void run_errand(outspan_status (*work)(void*), void* input) {
  Errand errand = {.work = work, .input = input};
  if (pthread_create(&errand.thread, NULL, perform, &errand) != 0)
    fail(OUTSPAN_CAPACITY_ERROR, "No thread can be started. End some, or raise the limit with ulimit -u.");
  rb_ensure(await, (VALUE)&errand, finish, (VALUE)&errand);
}
