#include "worker/executor.hpp"

#include <atomic>
#include <cstring>

#include "base/host_copies.hpp"
#include "ptx/atomics.hpp"
#include "worker/transports.hpp"

namespace outspan::worker {
namespace {

using Direction = window::Transfer::Direction;

/// A few threads saturate a machine's memory.
constexpr unsigned kMostHostThreads = 4;

}  // namespace

Executor::Executor(wire::Hello settings, Attachment attachment, Reporter report)
    : settings_(std::move(settings)),
      attachment_(std::move(attachment)),
      report_(std::move(report)),
      transport_(settings_.shares_memory ? nullptr : open_transport(settings_, attachment_)),
      devices_(open_devices(settings_, [this](const std::string& reason) { report_({.collapse = reason}); })),
      storage_(settings_.limits.spill_dir),
      host_threads_(std::min(settings_.limits.threads, kMostHostThreads)) {}

template <StorageStep Order>
void Executor::run(const Order& order, const Task& task) {
  after_all(task.after, [this, order, report = task.report] {
    storage_.start(order, [report](auto failure) { report({.failure = std::move(failure)}); });
  });
}

void Executor::accept(const Step& step) {
  Task task{step.id};
  auto done = std::make_shared<Event>();
  {
    const std::scoped_lock lock(mutex_);
    for (const auto id : step.after) {
      if (const auto earlier = unfinished_.find(id); earlier != unfinished_.end())
        task.after.push_back(earlier->second);
    }
    unfinished_.emplace(step.id, done);
  }
  task.report = [this, id = step.id, done](wire::Report report) {
    report.step = id;
    report_(report);
    done->signal();
    const std::scoped_lock lock(mutex_);
    unfinished_.erase(id);
  };
  const bool holds_back = settings_.times_pieces && std::holds_alternative<step::Run>(step.action);
  if (holds_back || settings_.times_steps || step.is_timed) task = timed(std::move(task), holds_back);
  try {
    std::visit([&](const auto& order) { run(order, task); }, step.action);
  } catch (...) {
    // Later steps count on this one to come after its own prerequisites.
    finish_in_turn(task, [failure = current_failure()] { return failure; });
  }
}

void Executor::lose(WorkerId peer) { transport_->lose(peer); }

Executor::HostArray& Executor::array(ArrayId id) {
  auto& found = *arrays_.at(id);
  if (found.failure) throw Error(*found.failure);
  return found;
}

/// Runs `work` on a host thread after the task's prerequisites, and finishes the task with its outcome.
void Executor::finish_in_turn(const Task& task, const std::function<std::optional<Failure>()>& work) {
  after_all(task.after, [this, work, report = task.report] {
    host_threads_.submit([work, report] { report({.failure = work()}); });
  });
}

Executor::Task Executor::timed(Task task, bool holds_back) {
  const auto now = [] {
    return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
  };
  // A GPU may run the step, and even end it, before the host hears of its prerequisites.
  const auto start = std::make_shared<std::atomic<std::int64_t>>(std::numeric_limits<std::int64_t>::max());
  const auto started = std::make_shared<Event>();
  after_all(task.after, [=] { *start = now(), started->signal(); });
  if (holds_back) task.after = {started};
  task.report = [=, report = std::move(task.report)](wire::Report outcome) {
    outcome.ended = now();
    outcome.nanoseconds = outcome.ended - std::min(outcome.ended, start->load());
    report(std::move(outcome));
  };
  return task;
}

void Executor::on_device(std::uint32_t index, device::Command command, const Task& task) {
  ends_with(task, device(index).enqueue(std::move(command), task.after, [report = task.report](auto failure) {
    report({.failure = std::move(failure)});
  }));
}

void Executor::ends_with(const Task& task, EventPtr done) {
  const std::scoped_lock lock(mutex_);
  if (const auto entry = unfinished_.find(task.id); entry != unfinished_.end())
    entry->second = std::move(done);
}

void Executor::on_host(const std::vector<Strip>& strips, std::function<void(ByteRange)> work,
                       const Task& task) {
  after_all(task.after, [this, chunks = in_chunks(strips), work = std::move(work), report = task.report] {
    const auto each_row = [chunks, work](std::uint64_t index) {
      for (std::uint64_t row = 0; row < chunks[index].rows; ++row) work(chunks[index].row(row));
    };
    host_threads_.submit(chunks.size(), each_row, [report] { report({}); });
  });
}

void Executor::transfer(Direction direction, WorkerId peer, const step::Part& part,
                        const step::Window& window, const Task& task) {
  auto& host = array(part.array);
  if (peer == kController && attachment_.controller_memory) {
    if (host.controllers.data() == nullptr)
      host.controllers = attachment_.controller_memory->map(host.base, host.own->size());
    auto *to = host.own->data(), *from = host.controllers.data();
    if (direction == Direction::Put) std::swap(to, from);
    const auto copy = [=](ByteRange range) {
      std::memcpy(to + range.begin, from + range.begin, range.size());
    };
    return on_host(part.strips, copy, task);
  }
  const auto name = peer == kController ? "the controller" : "worker " + settings_.names.at(raw(peer));
  window::Transfer order{direction,
                         {peer, name, window.key},
                         window::Layout::of(part.strips, window.origin),
                         host.memory(),
                         window::Layout::of(part.strips)};
  // A controller may be suspended for any time, and heartbeats have the first word on a worker.
  auto& patience = order.window.patience;
  patience = peer == kController ? std::chrono::years(1)
                                 : std::max(patience, 3 * std::chrono::milliseconds(settings_.timeout_ms));
  after_all(task.after, [this, order = std::move(order), report = task.report] {
    transport_->start(order, [report](auto failure) { report({.failure = std::move(failure)}); });
  });
}

void Executor::run(const step::Declare& order, const Task& task) {
  auto& host = *(arrays_[order.array] = std::make_shared<HostArray>());
  host.base = order.base;
  try {
    host.own = std::make_shared<Pages>(settings_.shares_memory && attachment_.controller_memory
                                           ? attachment_.controller_memory->map(order.base, order.bytes)
                                           : Pages::anonymous(order.bytes));
    storage_.add(order.array, host.own);
  } catch (...) {
    host.failure = current_failure();
  }
  task.finish(host.failure);
}

void Executor::let_go_of(const HostArray& host) const {
  for (const auto& device : devices_.all) device->forget_memory(host.memory());
}

void Executor::run(const step::Unpin& order, const Task& task) {
  array(order.array).may_lock = false;
  const auto unpin = [this, host = arrays_.at(order.array), report = task.report] {
    let_go_of(*host);
    report({});
  };
  after_all(task.after, [this, unpin] { slow_calls_.submit(unpin); });
}

void Executor::run(const step::Release& order, const Task& task) {
  const auto release = [this, id = order.array, host = std::move(arrays_.at(order.array)),
                        report = task.report] {
    let_go_of(*host);
    windows_.close_all(id);
    storage_.remove(id);
    *host = {};
    report({});
  };
  after_all(task.after, [this, release] { slow_calls_.submit(release); });
  arrays_.erase(order.array);
}

void Executor::run(const step::AddKernel& order, const Task& task) {
  for (const auto& device : devices_.all) device->add_kernel(order.kernel, order.image);
  task.finish();
}

void Executor::run(const step::DropKernel& order, const Task& task) {
  for (const auto& device : devices_.all) device->forget_kernel(order.kernel);
  task.finish();
}

void Executor::run(const step::Expose& order, const Task& task) {
  const auto memory = array(order.array).memory().subspan(order.range.begin, order.range.size());
  const auto expose = [this, order, memory, task] {
    try {
      task.report({.key = windows_.open(task.id, order.array, transport_->expose(memory))});
    } catch (...) {
      task.finish(current_failure());
    }
  };
  after_all(task.after, [this, expose] { host_threads_.submit(expose); });
}

void Executor::run(const step::Withdraw& order, const Task& task) {
  finish_in_turn(task, [this, order] { return windows_.close(order.exposure), std::nullopt; });
}

void Executor::run(const step::Fetch& order, const Task& task) {
  transfer(Direction::Get, order.source, order.part, order.window, task);
}

void Executor::run(const step::Deliver& order, const Task& task) {
  transfer(Direction::Put, kController, order.part, order.window, task);
}

std::byte* Executor::in_pool(const step::Place& place, std::uint64_t offset) const {
  return device(place.device).pool() + place.of(offset);
}

device::Copy Executor::staging(device::Copy::Direction direction, const step::Part& part,
                               const step::Place& place) {
  device::Copy copy{direction, {}, array(part.array).memory(), array(part.array).may_lock};
  const auto add = [&](const Strip& strip) {
    const auto begin = strip.row(0).begin;
    const auto pitch = place.of(begin + strip.pitch) - place.of(begin);
    auto *host = &copy.host[begin], *pool = in_pool(place, begin);
    copy.segments.push_back(direction == device::Copy::Direction::ToDevice
                                ? device::Segment{pool, host, strip.width, strip.rows, pitch, strip.pitch}
                                : device::Segment{host, pool, strip.width, strip.rows, strip.pitch, pitch});
  };
  for (const auto& strip : part.strips) {
    if (strip.rows == 1 || place.packing.is_plain() || strip.pitch % place.packing.pitch == 0) {
      add(strip);
      continue;
    }
    for (std::uint64_t row = 0; row < strip.rows; ++row) add(Strip::of(strip.row(row)));
  }
  return copy;
}

void Executor::run(const step::Upload& order, const Task& task) {
  on_device(order.to.device, staging(device::Copy::Direction::ToDevice, order.part, order.to), task);
}

void Executor::run(const step::Download& order, const Task& task) {
  on_device(order.from.device, staging(device::Copy::Direction::FromDevice, order.part, order.from), task);
}

void Executor::run(const step::Move& order, const Task& task) {
  device::Copy copy{device::Copy::Direction::BetweenPools};
  for (const auto range : order.part.ranges())
    copy.segments.push_back({in_pool(order.to, range.begin), in_pool(order.from, range.begin), range.size()});
  on_device(order.to.device, std::move(copy), task);
}

void Executor::run(const step::Clear& order, const Task& task) {
  device::Clear clear{.word = order.word};
  for (const auto range : order.ranges)
    clear.targets.emplace_back(in_pool({order.device}, range.begin), range.size());
  on_device(order.device, std::move(clear), task);
}

void Executor::run(const step::Grow& order, const Task& task) {
  host_threads_.submit([this, order, report = task.report] {
    report({.pool_bytes = device(order.device).grow_pool(order.bytes)});
  });
}

void Executor::run(const step::Inspect& order, const Task& task) {
  slow_calls_.submit([this, order, task] {
    try {
      task.report({.entries = device(order.device).inspect(order.binary, order.symbol)});
    } catch (...) {
      task.finish(current_failure());
    }
  });
}

void Executor::run(const step::Fill& order, const Task& task) {
  const auto fill = [start = array(order.part.array).own->data(), order](ByteRange range) {
    fill_with_pattern({start + range.begin, range.size()}, std::as_bytes(std::span(order.pattern)),
                      range.begin - order.origin);
  };
  on_host(order.part.strips, fill, task);
}

void Executor::run(const step::Copy& order, const Task& task) {
  const auto copy = [to = array(order.target).own->data(), from = array(order.source.array).own->data(),
                     shift = order.shift](ByteRange range) {
    std::memcpy(to + (range.begin + shift), from + range.begin, range.size());
  };
  on_host(order.source.strips, copy, task);
}

void Executor::run(const step::Combine& order, const Task& task) {
  const auto combine = [to = array(order.part.array).own->data(), from = array(order.source).own->data(),
                        operation = order.operation, bytes = order.bytes](ByteRange range) {
    ptx::with_width(bytes, [&]<class T>(T) {
      const auto neutral = ptx::neutral_element(operation, bytes);
      for (auto at = range.begin; at < range.end; at += sizeof(T)) {
        T old, operand;
        std::memcpy(&old, to + at, sizeof(T));
        std::memcpy(&operand, from + at, sizeof(T));
        const T result = operand == neutral ? old : ptx::updated(operation, old, operand);
        std::memcpy(to + at, &result, sizeof(T));
      }
    });
  };
  on_host(order.part.strips, combine, task);
}

void Executor::run(const step::Summarise& order, const Task& task) {
  constexpr std::uint64_t kGranulesAtATime = 512;
  std::vector<std::uint64_t> granules;
  for (const auto [begin, end] : order.granules)
    std::ranges::copy(std::views::iota(begin, end), std::back_inserter(granules));
  const auto found = std::make_shared<std::vector<Extremes>>(granules.size());
  auto scan = [found, granules = std::move(granules), indices = order.indices,
               start = array(order.indices.array).own->data()](std::uint64_t batch) {
    for (auto i = batch * kGranulesAtATime; i < std::min((batch + 1) * kGranulesAtATime, granules.size());
         ++i)
      (*found)[i] = extremes_of(indices, granules[i], start);
  };
  after_all(task.after, [this, found, scan = std::move(scan), report = task.report] {
    host_threads_.submit(divide_up(found->size(), kGranulesAtATime), scan,
                         [found, report] { report({.extremes = *found}); });
  });
}

device::Mapping Executor::mapping(const step::Binding& binding) {
  const auto& [id, range, base, place] = binding;
  if (range.empty()) return {};
  if (!place) return {base + range.begin, range.size(), array(id).own->data() + range.begin};
  auto packing = place->packing;
  packing.origin += static_cast<std::int64_t>(base);
  return {base + range.begin, range.size(), in_pool({place->device, place->bias}, range.begin), packing};
}

void Executor::run(const step::Conclude& /*order*/, const Task& task) {
  finish_in_turn(task, [] { return std::nullopt; });
}

device::Run Executor::bound(const step::Run& order) {
  device::Run run{.launch = order.launch, .piece = order.piece, .variant = order.variant};
  const auto bind = [&](const step::Binding& binding) {
    if (!binding.place && !binding.range.empty() && device(order.device).info().is_gpu())
      run.on_host.emplace_back(array(binding.array).memory(), binding.range);
    return mapping(binding);
  };
  std::ranges::transform(order.sites, std::back_inserter(run.sites), bind);
  std::ranges::transform(order.arrays, std::back_inserter(run.arrays), bind);
  return run;
}

void Executor::run(const step::Chain& order, const Task& task) {
  device::Chain chain{{}, order.order, order.parameters};
  for (const auto& link : order.links) chain.links.push_back(bound(link));
  const auto finish = [report = task.report](auto failures) {
    report({.failed_calls = std::move(failures)});
  };
  ends_with(task, device(order.links.front().device).enqueue_chain(std::move(chain), task.after, finish));
}

void Executor::run(const step::Run& order, const Task& task) {
  auto run = bound(order);
  auto own = task;
  if (order.prints) {
    run.printed = std::make_shared<Printed>();
    own.report = [printed = run.printed, report = std::move(own.report)](wire::Report outcome) {
      outcome.printed = std::move(*printed);
      report(std::move(outcome));
    };
  }
  on_device(order.device, std::move(run), own);
}

}  // namespace outspan::worker
