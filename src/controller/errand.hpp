#pragma once
#include <atomic>

#include "base/pages.hpp"
#include "controller/ledger.hpp"
#include "files/atomic_file.hpp"

namespace outspan {

/// Work that goes on while the program does. Once it is under way, only its context touches it.
struct Errand {
  Errand() = default;
  Errand(const Errand&) = delete;
  Errand& operator=(const Errand&) = delete;
  virtual ~Errand() = default;

  /// A clause for what will have happened.
  virtual std::string_view purpose() const = 0;
  virtual void end() { is_over = true; }

  ArrayId array{};
  bool is_over = false;
  Ledger::TroublePtr trouble;
};

/// A read of at most about a window of bytes.
struct Get final : Errand {
  std::string_view purpose() const override { return "the transfer was done"; }
  /// The record may hold the errand for much longer.
  void end() override { is_over = true, work = nullptr, bytes = {}; }

  Region bytes;
  /// Without it nothing moves, and the errand only waits for those who write the bytes, however many.
  std::function<void(const Pages&)> work;
};

struct Save final : Errand {
  std::string_view purpose() const override { return "the array was saved, and the old file stays"; }

  ByteRange range;
  std::uint64_t offset = 0;
  /// Makes a file that has all that comes before `offset`.
  std::function<std::shared_ptr<AtomicFile>()> open;

  std::atomic<bool> is_given_up = false;
  std::filesystem::path path;
  step::FileId serial{};
};

}  // namespace outspan
