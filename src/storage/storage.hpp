#pragma once
#include "base/error.hpp"
#include "base/pages.hpp"
#include "base/thread_pool.hpp"
#include "files/output_file.hpp"
#include "files/spill_file.hpp"
#include "files/stored_array.hpp"
#include "plan/step.hpp"

namespace outspan {

/// Where a loaded array's bytes are; null for any other.
using FileSource = std::shared_ptr<const StoredArray>;

/// Runs the steps that move bytes between one process's host memory and its disks, in a controller or a
/// worker. Safe to use from any thread.
class Storage {
public:
  /// See SpillFile.
  explicit Storage(std::filesystem::path spill_dir) : spill_(std::move(spill_dir)) {}

  void add(ArrayId array, std::shared_ptr<const Pages> pages, FileSource source = nullptr);
  /// No step needs it any more. This may wait for the disk.
  void remove(ArrayId array);
  std::shared_ptr<const Pages> pages(ArrayId array) const { return entry(array)->pages; }
  /// For step::WriteFile. `finish` is what step::CloseOutput then does.
  void add_output(step::FileId id, std::shared_ptr<const OutputFile> file, std::function<void()> finish);

  /// Call when the step's prerequisites have finished. `completion` is called once, on another thread.
  void start(const step::Occupy& order, Completion completion);
  void start(const step::Reserve& order, Completion completion);
  void start(const step::Evict& order, Completion completion);
  void start(const step::Restore& order, Completion completion);
  void start(const step::OpenInput& order, Completion completion);
  void start(const step::ReadFile& order, Completion completion);
  void start(const step::OpenOutput& order, Completion completion);
  void start(const step::WriteFile& order, Completion completion);
  void start(const step::CloseOutput& order, Completion completion);

  /// Runs `work`, which may throw, on one of its threads.
  void start(std::function<void()> work, Completion completion);
  /// Waits for what is running, and drops the rest. Nothing may be started afterwards.
  void stop() { threads_.reset(); }

private:
  /// Enough requests to keep a solid-state disk busy.
  static constexpr unsigned kThreads = 8;

  struct Entry {
    std::shared_ptr<const Pages> pages;
    FileSource source;
    std::uint64_t unread_bytes = 0;
    Region kept;  ///< Pages that could not be spilled, and so stay in memory.
  };
  struct Output {
    std::shared_ptr<const OutputFile> file;
    std::function<void()> finish;
  };

  std::shared_ptr<Entry> entry(ArrayId array) const;
  Region without_kept(const Entry& array, ByteRange pages) const;
  void spill(ArrayId id, Entry& array, ByteRange pages);
  /// Calls `work`, which may throw, for each of `count` shares.
  void in_parallel(std::uint64_t count, std::function<void(std::uint64_t)> work, Completion completion);
  void for_each(const std::vector<ByteRange>& ranges, std::function<void(ByteRange)> work,
                Completion completion);

  mutable std::mutex mutex_;
  std::map<ArrayId, std::shared_ptr<Entry>> arrays_;
  std::map<step::FileId, Output> outputs_;
  std::optional<Failure> spill_failure_;  // while some pages are kept
  SpillFile spill_;
  std::optional<ThreadPool> threads_;  // Started on first use. Last, so that it stops first.
};

/// A step that Storage runs.
template <class Order>
concept StorageStep = requires(Storage& storage, const Order& order) { storage.start(order, Completion()); };

}  // namespace outspan
