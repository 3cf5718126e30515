#include "device/cuda/link.hpp"

#include <algorithm>
#include <bit>

namespace outspan::cuda {
namespace {

using device::Segment;
using Segments = std::vector<Segment>;

/// One thread fills or empties each buffer, and it takes several to keep up with the link.
constexpr std::uint64_t kBuffers = 8, kSmallestBuffer = 64 << 10, kLargestBuffer = 4 << 20;

OperationPtr transfer(Engine engine) {
  auto operation = std::make_shared<Operation>();
  operation->engine = engine;
  return operation;
}

CUresult copy_rows(Engine engine, const Segment& segment, CUstream stream) {
  const auto& [to, from, bytes, rows, to_pitch, from_pitch] = segment;
  const bool is_upload = engine == Engine::Upload;
  if (rows == 1 || (to_pitch == bytes && from_pitch == bytes)) {
    return is_upload ? driver().cuMemcpyHtoDAsync(address_of(to), from, rows * bytes, stream)
                     : driver().cuMemcpyDtoHAsync(to, address_of(from), rows * bytes, stream);
  }
  const CUDA_MEMCPY2D order{.srcMemoryType = is_upload ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE,
                            .srcHost = from,
                            .srcDevice = address_of(from),
                            .srcPitch = from_pitch,
                            .dstMemoryType = is_upload ? CU_MEMORYTYPE_DEVICE : CU_MEMORYTYPE_HOST,
                            .dstHost = to,
                            .dstDevice = address_of(to),
                            .dstPitch = to_pitch,
                            .WidthInBytes = bytes,
                            .Height = rows};
  return driver().cuMemcpy2DAsync(&order, stream);
}

/// The host's side of each segment is page-locked.
std::function<void(CUstream)> copying(Engine engine, Segments segments) {
  return [engine, segments = std::move(segments)](CUstream stream) {
    for (const auto& segment : segments) check(copy_rows(engine, segment, stream), "copy");
  };
}

/// The two halves of a batch's way: into the buffer, and out of it.
std::pair<Segments, Segments> by_way_of(std::byte* buffer, const Segments& batch) {
  std::pair<Segments, Segments> halves;
  for (const auto& [to, from, bytes, rows, to_pitch, from_pitch] : batch) {
    halves.first.push_back({buffer, from, bytes, rows, bytes, from_pitch});
    halves.second.push_back({to, buffer, bytes, rows, to_pitch, bytes});
    buffer += rows * bytes;
  }
  return halves;
}

void copy_on_host(const Segments& segments) {
  for (const auto& segment : segments) segment.copy();
}

/// Rows that are long, or too far apart for the driver, are copied one at a time.
Segments without_long_rows(const Segments& segments, std::uint64_t longest) {
  constexpr std::uint64_t kLargestPitch = (1U << 31) - 1;
  Segments result;
  for (const auto& segment : segments) {
    const bool stays =
        segment.bytes <= longest && std::max(segment.to_pitch, segment.from_pitch) <= kLargestPitch;
    for (std::uint64_t row = 0; row < segment.rows; row += result.back().rows)
      result.push_back(segment.rows_from(row, stays ? segment.rows : 1));
  }
  return result;
}

/// Removes the first `bytes` of `rest`, and returns them.
Segment take(Segment& rest, std::uint64_t bytes) {
  const Segment head{rest.to, rest.from, std::min(bytes, rest.bytes)};
  rest = {rest.to + head.bytes, rest.from + head.bytes, rest.bytes - head.bytes};
  return head;
}

}  // namespace

Link::Link(Streams& streams, HostPins& pins, ThreadPool& copiers, std::uint64_t pool_bytes)
    : streams_(streams),
      pins_(pins),
      copiers_(copiers),
      buffer_bytes_(std::clamp(std::bit_floor(pool_bytes / 16), kSmallestBuffer, kLargestBuffer)) {
  void* memory = nullptr;
  check(driver().cuMemHostAlloc(&memory, 2 * kBuffers * buffer_bytes_, 0), "allocate staging buffers");
  for (std::uint64_t i = 0; i < 2 * kBuffers; ++i)
    (i < kBuffers ? up_ : down_).free.push_back(static_cast<std::byte*>(memory) + i * buffer_bytes_);
}

void Link::borrow(Buffers& buffers, Borrower borrower) {
  std::unique_lock lock(mutex_);
  if (buffers.free.empty()) return buffers.waiting.push_back(std::move(borrower));
  auto* buffer = buffers.free.back();
  buffers.free.pop_back();
  lock.unlock();
  borrower(buffer);
}

void Link::give_back(Buffers& buffers, std::byte* buffer) {
  std::unique_lock lock(mutex_);
  if (buffers.waiting.empty()) return buffers.free.push_back(buffer);
  const auto borrower = std::move(buffers.waiting.front());
  buffers.waiting.pop_front();
  lock.unlock();
  borrower(buffer);
}

/// Each fills one buffer at most.
std::vector<Segments> Link::in_batches(const Segments& segments) const {
  std::vector<Segments> batches;
  std::uint64_t room = 0;
  for (auto rest : segments) {
    for (std::uint64_t row = 0; rest.rows > 1 && row < rest.rows; row += batches.back().back().rows) {
      if (room < rest.bytes) batches.emplace_back(), room = buffer_bytes_;
      room -= batches.back()
                  .emplace_back(rest.rows_from(row, std::min(rest.rows - row, room / rest.bytes)))
                  .rows *
              rest.bytes;
    }
    while (rest.rows == 1 && rest.bytes > 0) {
      if (room == 0) batches.emplace_back(), room = buffer_bytes_;
      room -= batches.back().emplace_back(take(rest, room)).bytes;
    }
  }
  return batches;
}

OperationPtr Link::stage_up(Segments batch, Event& start) {
  auto operation = transfer(Engine::Upload);
  const auto fill = [this, operation, batch = std::move(batch)](std::byte* buffer) {
    copiers_.submit([=, this] {
      auto [in, out] = by_way_of(buffer, batch);
      copy_on_host(in);
      operation->issue = copying(Engine::Upload, std::move(out));
      operation->finished.then([this, buffer] { give_back(up_, buffer); });
      streams_.submit(operation);
    });
  };
  start.then([this, fill] { borrow(up_, fill); });
  return operation;
}

EventPtr Link::stage_down(Segments batch, Event& start) {
  auto done = std::make_shared<Event>();
  const auto fill = [this, done, batch = std::move(batch)](std::byte* buffer) {
    auto halves = by_way_of(buffer, batch);
    const auto empty = [this, done, buffer, out = std::move(halves.second)] {
      copy_on_host(out);
      give_back(down_, buffer);
      done->signal();
    };
    const auto operation = transfer(Engine::Download);
    operation->issue = copying(Engine::Download, std::move(halves.first));
    operation->finished.then([this, empty] { copiers_.submit(empty); });
    streams_.submit(operation);
  };
  start.then([this, fill] { borrow(down_, fill); });
  return done;
}

void Link::start(device::Copy copy, const std::vector<EventPtr>& after, const std::shared_ptr<Ticket>& ticket,
                 std::function<void()> finish) {
  const auto engine = copy.direction == device::Copy::Direction::ToDevice ? Engine::Upload : Engine::Download;
  const auto offset_of = [engine, host = copy.host](const Segment& segment) {
    return static_cast<std::uint64_t>((engine == Engine::Upload ? segment.from : segment.to) - host.data());
  };
  // Short rows are gathered in a buffer, which takes one call for many of them.
  copy.segments = without_long_rows(copy.segments, buffer_bytes_ / 4);
  for (const auto& segment : copy.segments) {
    if (segment.rows == 1 && copy.may_lock)
      pins_.note_transfer(copy.host, {offset_of(segment), offset_of(segment) + segment.bytes});
  }

  // The way is chosen as late as can be, since memory may have been locked by then.
  Ticket::when_issued(after, [=, this, copy = std::move(copy), finish = std::move(finish)](auto earlier) {
    Segments direct, staged;
    for (auto rest : copy.segments) {
      if (rest.rows > 1) staged.push_back(rest);
      while (rest.rows == 1 && rest.bytes > 0) {
        const auto offset = offset_of(rest);
        (copy.may_lock && pins_.is_pinned(copy.host, offset) ? direct : staged)
            .push_back(take(rest, HostPins::kGranule - offset % HostPins::kGranule));
      }
    }
    std::vector<OperationPtr> operations;
    std::vector<EventPtr> host_work;
    if (!direct.empty()) {
      const auto& operation = operations.emplace_back(transfer(engine));
      operation->issue = copying(engine, std::move(direct));
      operation->after = std::move(earlier);
      streams_.submit(operation);
    }
    // A buffer is taken only when nothing is left to wait for, so it is always given back soon.
    const auto ready = std::make_shared<Event>();
    for (auto& batch : in_batches(staged)) {
      if (engine == Engine::Upload) {
        operations.push_back(stage_up(std::move(batch), *ready));
      } else {
        host_work.push_back(stage_down(std::move(batch), *ready));
      }
    }
    ticket->consist_of(std::move(operations), std::move(host_work), finish);
    if (!staged.empty()) after_all(after, [ready] { ready->signal(); });
  });
}

}  // namespace outspan::cuda
