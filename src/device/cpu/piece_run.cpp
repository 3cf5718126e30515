#include "device/cpu/piece_run.hpp"

#include <unistd.h>

#include <algorithm>

#include "ptx/spans.hpp"

namespace outspan::cpu {
namespace {

using ptx::Space;

/// Enough chunks to even out the threads' loads.
constexpr std::uint64_t kChunksPerThread = 8;
/// Keeps a chunk short, so that a failure or another job is noticed soon.
constexpr std::uint64_t kMostThreadsPerChunk = 1 << 18;

/// A gang's frames, shared and local memory should stay in the first-level cache.
std::uint64_t scratch_per_gang() {
  static const auto cache_bytes =
      static_cast<std::uint64_t>(std::max(sysconf(_SC_LEVEL1_DCACHE_SIZE), 32L << 10));
  return cache_bytes - cache_bytes / 8;
}

/// Memory that a thread reuses from chunk to chunk.
std::byte* scratch(std::uint64_t bytes) {
  struct alignas(kCacheLine) Line {
    std::array<std::byte, kCacheLine> bytes;
  };
  thread_local std::vector<Line> lines;
  lines.resize(std::max<std::uint64_t>(lines.size(), bytes / kCacheLine + 1));
  return lines.front().bytes.data();
}

device::Mapping read_only(Space space, const Bytes& bytes) {
  return {space_base(space), bytes.size(),
          reinterpret_cast<std::byte*>(const_cast<std::uint8_t*>(bytes.data()))};
}

}  // namespace

Kernel::Kernel(ptx::Image image) : image_(std::move(image)), program_(ptx::with_spans(image_.program())) {}

const MachineCode& Kernel::code_for(const Launch& launch) {
  const std::scoped_lock lock(mutex_);
  const auto specialisation = Specialisation::of(launch);
  return code_.try_emplace(specialisation, image_, program_, specialisation).first->second;
}

PieceRun::PieceRun(std::shared_ptr<Kernel> kernel, device::Run run, unsigned threads)
    : kernel_(std::move(kernel)),
      run_(std::move(run)),
      code_(kernel_->code_for(run_.launch)),
      everything_(run_.arrays) {
  const auto& program = kernel_->program();
  const auto& launch = run_.launch;
  const auto constants = read_only(Space::Constant, program.constants);
  const auto parameters = read_only(Space::Parameter, launch.parameters);
  everything_.insert(everything_.end(), {constants, parameters});
  if (run_.sites.size() != program.sites.size())
    throw InternalError(
        "A worker reads a kernel differently from its controller. Use one version of Outspan on all "
        "machines.");
  for (const auto id : program.sites.ids()) {
    if (program.sites[id].space == Space::Constant) run_.sites[id] = constants;
    if (program.sites[id].space == Space::Parameter) run_.sites[id] = parameters;
  }
  invocation_ = {launch.grid,
                 launch.dynamic_shared_bytes,
                 run_.piece.trips().begin,
                 run_.piece.trips().end,
                 launch.parameters.data(),
                 run_.sites.data(),
                 &has_failed_};

  const auto& schedule = code_.schedule();
  const auto shared_bytes = program.shared_bytes + launch.dynamic_shared_bytes;
  prototype_ = {.shared_stride = static_cast<std::uint32_t>(round_up(shared_bytes, kCacheLine)),
                .frame_stride = schedule.frame_bytes,
                .lanes = schedule.layout.lanes(),
                .shared_bytes = shared_bytes,
                .program = &program,
                .sites = run_.sites.data(),
                .everything = &everything_,
                .console = &console_};

  const auto& axes = run_.piece.axes;
  const auto rows = axes[1].size() * axes[2].size();
  // A gang that yields walks through memory in strides, so it had better be wide than one of many.
  const auto wanted_chunks = threads * (schedule.has_yields ? 1 : kChunksPerThread);
  const auto blocks_per_chunk = std::clamp(divide_up(axes[0].size() * rows, wanted_chunks), std::uint64_t{1},
                                           kMostThreadsPerChunk / volume(launch.block));
  const std::uint64_t groups = schedule.pauses() ? schedule.layout.groups() : 0;
  // Local memory that only printf and rare paths of the maths library use takes no room in the cache.
  const bool uses_local = std::ranges::any_of(program.sites, [](const ptx::Site& site) {
    return site.space == Space::Unknown || (site.space == Space::Local && !site.is_library_scratch);
  });
  const auto scratch_per_block =
      prototype_.shared_stride + groups * (schedule.frame_bytes + (uses_local ? schedule.local_bytes : 0));
  const auto widest =
      schedule.waits || schedule.crosses_rows
          ? 1
          : std::max<std::uint64_t>(scratch_per_gang() / std::max<std::uint64_t>(scratch_per_block, 1), 1);
  gangs_per_row_ = divide_up(axes[0].size(), std::min(widest, blocks_per_chunk));
  prototype_.blocks = static_cast<std::uint32_t>(divide_up(axes[0].size(), gangs_per_row_));
  gangs_per_row_ = divide_up(axes[0].size(), prototype_.blocks);
  gangs_ = gangs_per_row_ * rows;
  gangs_per_chunk_ =
      schedule.has_yields ? 1 : std::max<std::uint64_t>(blocks_per_chunk / prototype_.blocks, 1);
}

void PieceRun::run_chunk(std::uint64_t chunk) noexcept {
  try {
    run_gangs(chunk * gangs_per_chunk_, std::min(gangs_, (chunk + 1) * gangs_per_chunk_));
  } catch (...) {
    fail(current_failure());
  }
}

void PieceRun::run_gangs(std::uint64_t begin, std::uint64_t end) {
  const auto& schedule = code_.schedule();
  const std::uint64_t groups = schedule.pauses() ? prototype_.blocks * schedule.layout.groups() : 1;
  const auto frame_bytes = round_up(groups * schedule.frame_bytes, kCacheLine);
  const auto shared_bytes = std::uint64_t{prototype_.blocks} * prototype_.shared_stride;
  auto* frames = scratch(frame_bytes + shared_bytes + groups * schedule.local_bytes);
  const auto& axes = run_.piece.axes;
  auto gang = prototype_;
  for (auto index = begin; index < end && !has_failed_.load(std::memory_order_relaxed); ++index) {
    const auto row = index / gangs_per_row_, x = axes[0].begin + index % gangs_per_row_ * prototype_.blocks;
    gang.first = {static_cast<std::uint32_t>(x),
                  static_cast<std::uint32_t>(axes[1].begin + row % axes[1].size()),
                  static_cast<std::uint32_t>(axes[2].begin + row / axes[1].size())};
    gang.blocks = static_cast<std::uint32_t>(std::min<std::uint64_t>(prototype_.blocks, axes[0].end - x));
    if (code_.function()(&invocation_, &gang, frames, frames + frame_bytes,
                         frames + frame_bytes + shared_bytes) != 0)
      continue;
    gang.fault.block = {gang.fault.block[0], gang.first[1], gang.first[2]};
    fail(describe(gang.fault, kernel_->image(), kernel_->program(), run_.launch));
  }
}

std::optional<Failure> PieceRun::conclude() {
  if (run_.printed) *run_.printed = console_.take();
  return failure_;
}

void PieceRun::fail(Failure failure) {
  if (!has_failed_.exchange(true)) failure_ = std::move(failure);
}

}  // namespace outspan::cpu
