#include "device/cuda/cuda_device.hpp"

#include "base/host_copies.hpp"

namespace outspan::cuda {
namespace {

/// Enough that a small program never has to ask for more.
constexpr std::uint64_t kFirstPoolBytes = 32 << 20;

}  // namespace

CudaDevice::CudaDevice(std::shared_ptr<Gpu> gpu, std::shared_ptr<Host> host, std::uint64_t cap,
                       unsigned sharers, const std::vector<CUdevice>& peers)
    : gpu_(std::move(gpu)),
      host_(std::move(host)),
      launcher_(*gpu_, 2 * Streams::kMostStreams * Streams::kDeepest),
      pool_(*gpu_, cap, sharers, peers),
      info_{.name = name_of(gpu_->device()),
            .capacity = pool_.capacity(),
            .pool_bytes = pool_.grow(kFirstPoolBytes),
            .is_capped = cap != kUnlimited,
            .architecture = gpu_->architecture(),
            .most_shared_bytes = static_cast<std::uint32_t>(
                gpu_->attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)),
            .resident_threads =
                static_cast<std::uint64_t>(gpu_->attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)) *
                gpu_->attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR),
            .processors =
                static_cast<std::uint32_t>(gpu_->attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT))},
      modules_(*gpu_),
      streams_(*gpu_),
      link_(streams_, host_->pins, host_->copiers, pool_.capacity()) {}

std::uint64_t CudaDevice::grow_pool(std::uint64_t bytes) {
  std::uint64_t usable = 0;
  gpu_->attempt([&] { usable = pool_.grow(bytes); });
  return usable;
}

std::vector<BinaryEntry> CudaDevice::inspect(const std::string& binary, const std::string& symbol) {
  gpu_->enter();
  return modules_.inspect(binary, symbol);
}

void CudaDevice::add_kernel(KernelId id, ptx::Image image) {
  const std::scoped_lock lock(mutex_);
  kernels_[id] = std::make_shared<Kernel>(modules_, std::move(image));
}

void CudaDevice::forget_kernel(KernelId id) {
  const std::scoped_lock lock(mutex_);
  kernels_.erase(id);
}

EventPtr CudaDevice::enqueue(device::Command command, const std::vector<EventPtr>& after,
                             Completion completion) {
  auto ticket = std::make_shared<Ticket>();
  std::visit([&](auto& order) { start(std::move(order), after, ticket, std::move(completion)); }, command);
  return ticket;
}

void CudaDevice::start_operation(Engine engine, std::function<void(CUstream)> issue,
                                 const std::vector<EventPtr>& after, const TicketPtr& ticket,
                                 std::function<void()> finish, Admission admit) {
  auto operation = std::make_shared<Operation>();
  operation->engine = engine;
  operation->issue = std::move(issue);
  ticket->consist_of({operation}, {}, std::move(finish));
  Ticket::when_issued(after, [this, operation = std::move(operation),
                              admit = std::move(admit)](std::vector<OperationPtr> earlier) {
    operation->after = std::move(earlier);
    admit ? admit([this, operation] { streams_.submit(operation); }) : streams_.submit(operation);
  });
}

void CudaDevice::start(device::Copy copy, const std::vector<EventPtr>& after, const TicketPtr& ticket,
                       Completion completion) {
  auto finish = [completion = std::move(completion)] { completion({}); };
  if (copy.direction != device::Copy::Direction::BetweenPools)
    return link_.start(std::move(copy), after, ticket, std::move(finish));
  // Addresses are unified, and a peer's pool is open to this GPU, so one call serves for both.
  const auto issue = [segments = std::move(copy.segments)](CUstream stream) {
    for (const auto& one : segments)
      check(driver().cuMemcpyDtoDAsync(address_of(one.to), address_of(one.from), one.bytes, stream), "copy");
  };
  start_operation(Engine::Peer, issue, after, ticket, std::move(finish));
}

void CudaDevice::start(device::Clear clear, const std::vector<EventPtr>& after, const TicketPtr& ticket,
                       Completion completion) {
  const auto issue = [clear = std::move(clear)](CUstream stream) {
    for (const auto target : clear.targets) {
      const auto start = address_of(target.data());
      check(
          has_equal_bytes(clear.word)
              ? driver().cuMemsetD8Async(start, static_cast<unsigned char>(clear.word), target.size(), stream)
              : driver().cuMemsetD32Async(start, clear.word, target.size() / sizeof clear.word, stream),
          "clear memory");
    }
  };
  start_operation(Engine::Upload, issue, after, ticket,
                  [completion = std::move(completion)] { completion({}); });
}

void CudaDevice::start(device::Run run, std::vector<EventPtr> after, const TicketPtr& ticket,
                       Completion completion) {
  std::unique_lock lock(mutex_);
  const auto piece = std::make_shared<PieceRun>(PieceRun{kernels_.at(run.launch.kernel), std::move(run)});
  lock.unlock();

  // What the piece lacks is prepared on other threads, while its prerequisites run.
  const auto preparation = [&]() -> Completion {
    return
        [this, piece, done = after.emplace_back(std::make_shared<Event>())](std::optional<Failure> failure) {
          if (const std::scoped_lock failing(mutex_); failure) piece->failure = std::move(failure);
          done->signal();
        };
  };
  const auto threads = volume(piece->run.launch.block);
  piece->code = piece->kernel->find(piece->run.variant, threads);
  if (piece->code == nullptr) {
    compiler_.submit([this, piece, threads, prepared = preparation()] {
      gpu_->attempt([&] {
        std::optional<Failure> failure;
        try {
          if (piece->kernel->image().prints) logs_.provide(*gpu_);
          piece->code = &piece->kernel->build(piece->run.variant, threads);
        } catch (const Error&) {
          failure = current_failure();
        }
        prepared(std::move(failure));
      });
    });
  }
  for (const auto& [memory, range] : piece->run.on_host) host_->pins.pin(memory, range, preparation());

  // One that has failed still takes its turn, as later commands count on it to follow its prerequisites.
  const auto issue = [this, piece](CUstream stream) {
    if (!piece->failure) launcher_.launch(*piece, stream);
  };
  const auto finish = [this, piece, completion = std::move(completion)] {
    launcher_.conclude(*piece);
    if (piece->log != nullptr) logs_.give_back(*piece->log);
    completion(piece->failure);
  };
  // Whoever holds a log waits only for what has been issued, so the logs always come back.
  const auto take_log = [this, piece](const std::function<void()>& go_on) {
    if (piece->failure) return go_on();
    logs_.borrow([piece, go_on](PrintLog& log) { piece->log = &log, go_on(); });
  };
  start_operation(Engine::Compute, issue, after, ticket, finish,
                  piece->kernel->image().prints ? take_log : Admission());
}

}  // namespace outspan::cuda
