#include "device/cuda/print_logs.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <map>

#include "base/error.hpp"
#include "device/formatting.hpp"

namespace outspan::cuda {
namespace {

using rewrite::PrintRecord;

/// Enough to queue some pieces behind the one that runs.
constexpr std::size_t kLogs = 4;
constexpr std::uint64_t kBytesPerLog = PrintRecord::kLogBytes + sizeof(PrintRecord);

/// Removes the first of a record's parts, and returns its bytes.
std::optional<std::string_view> take_part(std::string_view& parts) {
  std::uint32_t length = PrintRecord::kUnreadable;
  if (parts.size() < sizeof length) return std::nullopt;
  std::memcpy(&length, parts.data(), sizeof length);
  parts.remove_prefix(sizeof length);
  if (length > parts.size()) return std::nullopt;
  const auto part = parts.substr(0, length);
  parts.remove_prefix(std::min<std::size_t>(round_up(length, sizeof length), parts.size()));
  return part;
}

std::string text_of(const ptx::Program& model, const PrintRecord& record, std::string_view parts) {
  const auto& print = model.prints[record.print];
  const auto arguments = print.argument_bytes > 0 ? take_part(parts).value_or("") : "";
  const auto copied_format = print.has_literal_format ? std::nullopt : take_part(parts);
  std::map<std::uint32_t, std::optional<std::string_view>> strings;
  for (const auto& string : print.strings) strings[string.offset] = take_part(parts);

  const auto format = literal_at(model, record.format).value_or(copied_format.value_or(""));
  const auto read_string = [&](std::uint32_t offset, std::uint64_t, std::uint32_t most_bytes) {
    const auto string = strings[offset];
    return string ? std::optional<std::string>(string->substr(0, most_bytes)) : std::nullopt;
  };
  return device::formatted(model, format, ptx::parse_format(format), arguments, read_string);
}

}  // namespace

void PrintLog::rewind(CUstream stream) {
  if (!is_rewound_)
    check(driver().cuMemsetD8Async(cursor_, 0, sizeof(std::uint64_t), stream), "clear memory");
  is_rewound_ = true;
}

Printed PrintLog::take(const ptx::Program& model) {
  Printed printed;
  std::uint64_t end = 0;
  for (PrintRecord record;; end += record.bytes) {
    std::memcpy(&record, &records_[end], sizeof record);
    if (record.bytes == 0) break;
    is_rewound_ = false;
    if (record.bytes < sizeof record || end + record.bytes > PrintRecord::kLogBytes ||
        record.print >= model.prints.size()) {
      printed.is_cut = true;
      end = records_.size();
      break;
    }
    if (printed.is_cut) continue;
    const auto text = text_of(model, record, {&records_[end + sizeof record], record.bytes - sizeof record});
    printed.is_cut = printed.text.size() + text.size() > kMostPrintedBytes;
    if (!printed.is_cut) printed.text += text;
  }
  std::ranges::fill(records_.first(end), 0);
  return printed;
}

void PrintLogs::provide(Gpu& gpu) try {
  if (!logs_.empty()) return;
  CUdeviceptr cursors = 0, on_device = 0;
  void* on_host = nullptr;
  gpu.with_reserve(
      [&] { check(driver().cuMemAlloc(&cursors, kLogs * sizeof(std::uint64_t)), "allocate memory"); });
  check(driver().cuMemHostAlloc(&on_host, kLogs * kBytesPerLog, CU_MEMHOSTALLOC_DEVICEMAP),
        "allocate host memory");
  check(driver().cuMemHostGetDevicePointer(&on_device, on_host, 0), "map host memory");
  const std::span records(static_cast<char*>(on_host), kLogs * kBytesPerLog);
  std::ranges::fill(records, 0);
  for (std::size_t i = 0; i < kLogs; ++i) {
    give_back(logs_.emplace_back(records.subspan(i * kBytesPerLog, kBytesPerLog),
                                 on_device + i * kBytesPerLog, cursors + i * sizeof(std::uint64_t)));
  }
} catch (const DriverError& error) {
  if (error.status() != CUDA_ERROR_OUT_OF_MEMORY) throw;
  throw CapacityError(fmt::format(
      "There is no room for what a kernel prints, as {}. Lower device_memory, or end other programs.",
      error.what()));
}

void PrintLogs::borrow(std::function<void(PrintLog&)> use) {
  std::unique_lock lock(mutex_);
  if (free_.empty()) return waiting_.push_back(std::move(use));
  auto* log = free_.back();
  free_.pop_back();
  lock.unlock();
  use(*log);
}

void PrintLogs::give_back(PrintLog& log) {
  std::unique_lock lock(mutex_);
  if (waiting_.empty()) return free_.push_back(&log);
  const auto use = std::move(waiting_.front());
  waiting_.pop_front();
  lock.unlock();
  use(log);
}

}  // namespace outspan::cuda
