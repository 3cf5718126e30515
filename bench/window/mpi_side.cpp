// usage: mpirun ... mpi_side tcp|local|allocate
#define OMPI_SKIP_MPICXX
#include <mpi.h>

#include <filesystem>

#include "measures.hpp"

namespace bench {
namespace {

constexpr int kTarget = 1;

class MpiOrigin final : public Origin {
public:
  explicit MpiOrigin(MPI_Win window) : window_(window) {
    MPI_Type_vector(kStridedWords, 1, 2, MPI_UINT64_T, &strided_);
    MPI_Type_commit(&strided_);
    MPI_Win_lock(MPI_LOCK_SHARED, kTarget, 0, window_);
  }
  ~MpiOrigin() override { MPI_Win_unlock(kTarget, window_); }

  void get(std::size_t offset, std::span<std::byte> into) override {
    MPI_Get(into.data(), into.size(), MPI_BYTE, kTarget, offset, into.size(), MPI_BYTE, window_);
    flush();
  }
  void put(std::size_t offset, std::span<std::byte> bytes) override {
    MPI_Put(bytes.data(), bytes.size(), MPI_BYTE, kTarget, offset, bytes.size(), MPI_BYTE, window_);
    flush();
  }
  void put_scattered(std::span<Word> words, std::size_t first) override {
    for (std::size_t i = 0; i < words.size(); ++i)
      MPI_Put(&words[i], 1, MPI_UINT64_T, kTarget, scattered(first + i) * sizeof(Word), 1, MPI_UINT64_T,
              window_);
    flush();
  }
  void get_strided(std::span<Word> words) override {
    MPI_Get(words.data(), 1, strided_, kTarget, 0, 1, strided_, window_);
    flush();
  }
  void put_strided(std::span<Word> words) override {
    MPI_Put(words.data(), 1, strided_, kTarget, 0, 1, strided_, window_);
    flush();
  }

private:
  void flush() { MPI_Win_flush(kTarget, window_); }

  MPI_Win window_;
  MPI_Datatype strided_;
};

/// On one machine MPI allocates the window, so that it can share it.
void transfer(int rank, bool is_over_tcp) {
  MPI_Win window;
  if (is_over_tcp) {
    MPI_Win_create(new_buffer().data(), kWindowBytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
  } else {
    void* start = nullptr;
    MPI_Win_allocate_shared(kWindowBytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &start, &window);
  }
  if (rank != kTarget) {
    MpiOrigin origin(window);
    measure_transfers(origin, is_over_tcp);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Win_free(&window);
}

/// Open MPI refuses a window for which /dev/shm has no room, and is then given a smaller one.
std::size_t largest_allocation() {
  auto bytes = kLargeAllocation;
  while (bytes > 0.9 * std::filesystem::space("/dev/shm").available) bytes /= 2;
  MPI_Bcast(&bytes, 1, MPI_UINT64_T, 0, MPI_COMM_WORLD);
  return bytes;
}

double allocate(int rank, std::size_t bytes) {
  const auto share = bytes / kAttachedProcesses;
  MPI_Win window;
  char* own = nullptr;
  MPI_Barrier(MPI_COMM_WORLD);
  const auto seconds = seconds_of([&] {
    MPI_Win_allocate_shared(share, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &own, &window);
    *own = 1;
    MPI_Barrier(MPI_COMM_WORLD);
  });
  for (int other = 0; rank == 0 && other < kAttachedProcesses; ++other)
    require(own[other * share] == 1, "sharing");
  MPI_Win_free(&window);
  return seconds;
}

}  // namespace
}  // namespace bench

int main(int count, char** words) {
  MPI_Init(&count, &words);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank != 0 && std::freopen("/dev/null", "w", stdout) == nullptr) return 1;
  if (const std::string part = words[1]; part == "allocate") {
    bench::measure_allocations(bench::largest_allocation(),
                               [&](std::size_t bytes) { return bench::allocate(rank, bytes); });
  } else {
    bench::transfer(rank, part == "tcp");
  }
  MPI_Finalize();
}
