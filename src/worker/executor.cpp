#include "worker/executor.hpp"

#include <cstring>

#include "base/host_copies.hpp"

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
      transport_(settings_.shares_memory ? nullptr : window::open_ucx(attachment_.interface)),
      device_(device::open_cpu_device(settings_.limits.threads)),
      host_threads_(std::min(settings_.limits.threads, kMostHostThreads)) {
  if (settings_.limits.device_bytes != kUnlimited)
    pool_ = device_->reserve_pool(settings_.limits.device_bytes);
}

void Executor::accept(const Step& step) {
  Task task;
  auto done = std::make_shared<Event>();
  {
    const std::scoped_lock lock(mutex_);
    for (const auto id : step.after) {
      if (const auto earlier = unfinished_.find(id); earlier != unfinished_.end())
        task.after.push_back(earlier->second);
    }
    unfinished_.emplace(step.id, done);
  }
  task.finish = [this, id = step.id, done](std::optional<Failure> failure, Bytes key) {
    report_({id, std::move(failure), std::move(key)});
    done->signal();
    const std::scoped_lock lock(mutex_);
    unfinished_.erase(id);
  };
  try {
    std::visit(
        [&](const auto& order) {
          if constexpr (requires { run(order, task); }) {
            run(order, task);
          } else {
            throw InternalError("A worker was given one of the controller's steps. Please report it.");
          }
        },
        step.action);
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

/// Huge pages halve the cost of the first touch, and speed up every later one.
Executor::Task Executor::after_preparing(const std::vector<step::Part>& parts, Task task) {
  for (const auto& [id, ranges] : parts) {
    const auto* pages = &array(id).own;
    Region cold;
    for (const auto range : ranges) cold.add(pages->unprepared(range));
    if (cold.empty()) continue;
    const auto done = std::make_shared<Event>();
    // An earlier step may be at it already, so this waits its turn.
    on_host(cold.ranges(), [pages](ByteRange range) { pages->prepare(range); },
            {task.after, [done](const auto&, const auto&) { done->signal(); }});
    task.after = {done};
  }
  return task;
}

/// Runs `work` on a host thread after the task's prerequisites, and finishes the task with its outcome.
void Executor::finish_in_turn(const Task& task, const std::function<std::optional<Failure>()>& work) {
  after_all(task.after, [this, work, finish = task.finish] {
    host_threads_.submit([work, finish] { finish(work(), {}); });
  });
}

void Executor::on_device(std::vector<device::Command> commands, const Task& task) {
  for (auto after = task.after; auto& command : commands) {
    // Only a run can fail, and it comes alone.
    const bool is_last = &command == &commands.back();
    after = {device_->enqueue(std::move(command), after, [is_last, finish = task.finish](auto failure) {
      if (is_last) finish(std::move(failure), {});
    })};
  }
}

void Executor::on_host(const std::vector<ByteRange>& ranges, std::function<void(ByteRange)> work,
                       const Task& task) {
  after_all(task.after, [this, chunks = in_chunks(ranges), work = std::move(work), finish = task.finish] {
    host_threads_.submit(
        chunks.size(), [chunks, work](std::uint64_t index) { work(chunks[index]); },
        [finish] { finish({}, {}); });
  });
}

void Executor::transfer(Direction direction, WorkerId peer, const step::Part& part, const Bytes& key,
                        const Task& task) {
  auto& host = array(part.array);
  if (peer == kController && attachment_.controller_memory) {
    if (host.controllers.data() == nullptr)
      host.controllers = attachment_.controller_memory->map(host.base, host.own.size());
    auto *to = host.own.data(), *from = host.controllers.data();
    if (direction == Direction::Put) std::swap(to, from);
    return on_host(
        part.ranges,
        [=, shared = &host.controllers](ByteRange range) {
          shared->prepare(range);
          std::memcpy(to + range.begin, from + range.begin, range.size());
        },
        task);
  }
  const auto name = peer == kController ? "the controller" : "worker " + settings_.names.at(raw(peer));
  after_all(task.after,
            [this, order = window::Transfer{direction, peer, name, key, host.own.data(), part.ranges},
             finish = task.finish] {
              transport_->start(order, [finish](auto failure) { finish(std::move(failure), {}); });
            });
}

void Executor::run(const step::Declare& order, const Task& task) {
  auto& host = *(arrays_[order.array] = std::make_shared<HostArray>());
  host.base = order.base;
  try {
    host.own = settings_.shares_memory && attachment_.controller_memory
                   ? attachment_.controller_memory->map(order.base, order.bytes)
                   : Pages::anonymous(order.bytes);
  } catch (...) {
    host.failure = current_failure();
  }
  task.finish(host.failure, {});
}

void Executor::run(const step::Release& order, const Task& task) {
  finish_in_turn(task, [host = std::move(arrays_.at(order.array))] {
    host->window.reset();
    *host = {};
    return std::nullopt;
  });
  arrays_.erase(order.array);
}

void Executor::run(const step::AddKernel& order, const Task& task) {
  device_->add_kernel(order.kernel, order.image);
  task.succeed();
}

void Executor::run(const step::DropKernel& order, const Task& task) {
  device_->forget_kernel(order.kernel);
  task.succeed();
}

void Executor::run(const step::Expose& order, const Task& task) {
  auto& host = array(order.array);
  host.window = transport_->expose({host.own.data(), host.own.size()});
  task.finish({}, host.window->key());
}

void Executor::run(const step::Fetch& order, const Task& task) {
  transfer(Direction::Get, order.source, order.part, order.key, task);
}

void Executor::run(const step::Deliver& order, const Task& task) {
  transfer(Direction::Put, kController, order.part, order.key, task);
}

void Executor::run(const step::Upload& order, const Task& task) {
  std::vector<device::Command> copies;
  for (const auto range : order.part.ranges) {
    copies.emplace_back(device::Copy{device::Copy::Direction::ToDevice, pool_ + (range.begin + order.bias),
                                     array(order.part.array).own.data() + range.begin, range.size()});
  }
  on_device(std::move(copies), task);
}

void Executor::run(const step::Download& order, const Task& task) {
  std::vector<device::Command> copies;
  for (const auto range : order.part.ranges) {
    copies.emplace_back(device::Copy{device::Copy::Direction::FromDevice,
                                     array(order.part.array).own.data() + range.begin,
                                     pool_ + (range.begin + order.bias), range.size()});
  }
  on_device(std::move(copies), after_preparing({order.part}, task));
}

void Executor::run(const step::Clear& order, const Task& task) {
  std::vector<device::Command> clears;
  for (const auto range : order.ranges)
    clears.emplace_back(device::Clear{pool_ + range.begin, range.size(), order.value});
  on_device(std::move(clears), task);
}

void Executor::run(const step::Fill& order, const Task& task) {
  const auto fill = [start = array(order.part.array).own.data(), order](ByteRange range) {
    fill_with_pattern({start + range.begin, range.size()}, std::as_bytes(std::span(order.pattern)),
                      range.begin - order.origin);
  };
  on_host(order.part.ranges, fill, after_preparing({order.part}, task));
}

void Executor::run(const step::Copy& order, const Task& task) {
  const auto copy = [to = &array(order.target).own, from = array(order.source.array).own.data(),
                     shift = order.shift](ByteRange range) {
    to->prepare({range.begin + shift, range.end + shift});
    std::memcpy(to->data() + (range.begin + shift), from + range.begin, range.size());
  };
  on_host(order.source.ranges, copy, task);
}

device::Mapping Executor::mapping(const step::Binding& binding, const Launch& launch) {
  const auto& [id, range, bias] = binding;
  if (range.empty()) return {};
  const auto logical = std::ranges::find(launch.arrays, id, &ArrayArgument::array)->base + range.begin;
  return {logical, range.size(), bias ? pool_ + (range.begin + *bias) : array(id).own.data() + range.begin};
}

void Executor::run(const step::Conclude& /*order*/, const Task& task) {
  finish_in_turn(task, [] { return std::nullopt; });
}

void Executor::run(const step::Run& order, const Task& task) {
  device::Run run{order.launch, order.piece};
  for (const auto& site : order.sites) run.sites.push_back(mapping(site, order.launch));
  for (const auto& view : order.arrays) run.arrays.push_back(mapping(view, order.launch));
  std::vector<device::Command> commands;
  commands.emplace_back(std::move(run));
  std::vector<step::Part> in_host_memory;
  for (const auto& [id, range, bias] : order.sites) {
    // A few threads in a vast range are more likely to pick at it than to use it all.
    const auto share = range.size() / volume(order.launch.block) / volume(order.launch.grid);
    if (!bias && range.size() >= kHugePageBytes && share < kHugePageBytes)
      in_host_memory.push_back({id, {range}});
  }
  on_device(std::move(commands), after_preparing(in_host_memory, task));
}

}  // namespace outspan::worker
