// Runs a CUDA kernel as host C++, with a coroutine for each thread. It shares nothing with Outspan.
#include <coroutine>
#include <cstddef>
using std::size_t;

template <class T>
T min(T a, T b) {
  return a < b ? a : b;
}
template <class T>
T max(T a, T b) {
  return a < b ? b : a;
}

struct Dim {
  unsigned x, y, z;
};
static Dim threadIdx, blockIdx, blockDim, gridDim;

struct Thread {
  struct promise_type {
    Thread get_return_object() { return {std::coroutine_handle<promise_type>::from_promise(*this)}; }
    std::suspend_always initial_suspend() { return {}; }
    std::suspend_always final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() {}
  };
  std::coroutine_handle<> handle;
  bool is_at_barrier = false;
  unsigned offer = 0;  ///< To the threads that it meets.
};
static Thread threads[1024];
static unsigned self, block_size;

/// Runs one warp after another up to the next barrier. A warp's threads take turns between its meetings.
template <class Start>
void run_block(Start start) {
  for (self = 0; self < block_size; ++self) threads[self] = start();
  for (bool goes_on = true; goes_on;) {
    goes_on = false;
    for (unsigned first = 0; first < block_size; first += 32) {
      for (bool ran = true; ran; goes_on |= ran) {
        ran = false;
        for (self = first; self < min(first + 32, block_size); ++self) {
          if (threads[self].handle.done() || threads[self].is_at_barrier) continue;
          threadIdx = {self % blockDim.x, self / blockDim.x % blockDim.y, self / blockDim.x / blockDim.y};
          threads[self].handle.resume();
          ran = true;
        }
      }
    }
    for (auto& thread : threads) thread.is_at_barrier = false;
  }
  for (self = 0; self < block_size; ++self) threads[self].handle.destroy();
}

template <class Start>
void run_grid(const Dim* sizes, Start start) {
  gridDim = sizes[0], blockDim = sizes[1], block_size = blockDim.x * blockDim.y * blockDim.z;
  for (blockIdx.y = 0; blockIdx.y < gridDim.y; ++blockIdx.y) {
    for (blockIdx.x = 0; blockIdx.x < gridDim.x; ++blockIdx.x) run_block(start);
  }
}

#define __shared__ static
#define LEAVE co_return
#define UNROLL
#define __syncthreads() co_await (threads[self].is_at_barrier = true, std::suspend_always{})

/// A call is made twice: to make this thread's offer, and once all have, to read theirs.
static bool meets_block;
#define MEET(target, call)                                            \
  for (int round = 0; round < 2; ++round) {                           \
    meets_block = false;                                              \
    if (const unsigned result = call; round == 1) met[self] = result; \
    threads[self].is_at_barrier = meets_block;                        \
    co_await std::suspend_always{};                                   \
  }                                                                   \
  target = met[self]
static unsigned met[1024];

inline unsigned offer_of_lane(unsigned own, unsigned lane) {
  threads[self].offer = own;
  return threads[self / 32 * 32 + lane].offer;
}
inline unsigned __shfl_sync(unsigned, unsigned value, unsigned lane) { return offer_of_lane(value, lane); }
inline unsigned __shfl_xor_sync(unsigned, unsigned value, unsigned by) {
  return offer_of_lane(value, self % 32 ^ by);
}
inline unsigned __shfl_up_sync(unsigned, unsigned value, unsigned by, unsigned width = 32) {
  return offer_of_lane(value, self % 32 - (self % width >= by ? by : 0));
}
inline unsigned __shfl_down_sync(unsigned, unsigned value, unsigned by, unsigned width = 32) {
  return offer_of_lane(value, self % 32 + (self % width + by < width ? by : 0));
}
inline unsigned __ballot_sync(unsigned mask, bool vote) {
  unsigned votes = 0;
  for (unsigned lane = 0; lane < 32; ++lane) votes |= (offer_of_lane(vote, lane) & 1) << lane;
  return votes & mask;
}
inline unsigned __any_sync(unsigned mask, bool vote) { return __ballot_sync(mask, vote) != 0; }
inline unsigned __all_sync(unsigned mask, bool vote) { return __ballot_sync(mask, vote) == mask; }

inline unsigned __syncthreads_count(bool vote) {
  meets_block = true;
  threads[self].offer = vote;
  unsigned count = 0;
  for (unsigned other = 0; other < block_size; ++other) count += threads[other].offer;
  return count;
}
inline unsigned __syncthreads_or(bool vote) { return __syncthreads_count(vote) != 0; }
inline unsigned __syncthreads_and(bool vote) { return __syncthreads_count(vote) == block_size; }

#define ATOMIC(name, update)      \
  template <class T>              \
  T atomic##name(T* place, T x) { \
    const T old = *place;         \
    *place = update;              \
    return old;                   \
  }
ATOMIC(Add, old + x)
ATOMIC(Min, min(old, x))
ATOMIC(Max, max(old, x))
ATOMIC(And, (old & x))
ATOMIC(Or, old | x)
ATOMIC(Xor, old ^ x)
