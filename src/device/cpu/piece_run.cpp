#include "device/cpu/piece_run.hpp"

#include <unistd.h>

#include <algorithm>
#include <numeric>

#include "device/cpu/resident_blocks.hpp"
#include "ptx/carry.hpp"
#include "ptx/spans.hpp"

namespace outspan::cpu {
namespace {

using ptx::Space;

/// Enough chunks to even out the threads' loads.
constexpr std::uint64_t kChunksPerThread = 8, kChunksPerThreadWithLoops = 32;
/// Keeps a chunk short, so that a failure or another job is noticed soon.
constexpr std::uint64_t kMostThreadsPerChunk = 1 << 18;
/// A private copy must be cleared and combined, which a small piece does not repay.
constexpr std::uint64_t kLeastPrivateBytes = 16 << 10, kMostPrivateBytes = 4 << 20;

/// A gang's frames, shared and local memory should stay in the first-level cache.
std::uint64_t scratch_per_gang() {
  static const auto cache_bytes =
      static_cast<std::uint64_t>(std::max(sysconf(_SC_LEVEL1_DCACHE_SIZE), 32L << 10));
  return cache_bytes - cache_bytes / 8;
}

/// For more than printf and the rare paths of the maths library.
bool uses_local_memory(const ptx::Program& program) {
  return std::ranges::any_of(program.sites, [](const ptx::Site& site) {
    return site.space == Space::Unknown || (site.space == Space::Local && !site.is_library_scratch);
  });
}

device::Mapping read_only(Space space, const Bytes& bytes) {
  return {space_base(space), bytes.size(),
          reinterpret_cast<std::byte*>(const_cast<std::uint8_t*>(bytes.data()))};
}

}  // namespace

Kernel::Kernel(ptx::Image image) : image_(std::move(image)), program_(image_.program()) {}

Kernel::Build Kernel::build_for(const device::Run& run) {
  const auto& variant = run.variant;
  const bool resumes = variant.resumed != ptx::kNoLoop;
  if (run.sites.size() != program_.sites.size() + (resumes ? 1 : 0)) {
    throw InternalError(
        "A worker reads a kernel differently from its controller. Use one version of Outspan on all "
        "machines.");
  }
  auto name = resumes ? std::to_string(raw(variant.resumed)) : "";
  for (std::size_t i = 0; i < variant.sites.size(); ++i)
    name += variant.sites[i].is_packed ? " " + std::to_string(i) : "";

  const std::scoped_lock lock(mutex_);
  if (!variants_.contains(name)) {
    auto program = resumes ? ptx::resumable(program_, variant.resumed) : ptx::with_spans(program_);
    for (auto& site : program.sites)
      site.is_packed =
          site.space == Space::Argument && !variant.sites.empty() && variant.sites[site.binding].is_packed;
    variants_.emplace(name, Adapted{std::move(program)});
  }
  auto& [program, code] = variants_.at(name);
  const auto specialisation = Specialisation::of(run.launch);
  return {program, code.try_emplace(specialisation, image_, name, program, specialisation).first->second};
}

PieceRun::PieceRun(std::shared_ptr<Kernel> kernel, device::Run run, unsigned threads)
    : kernel_(std::move(kernel)),
      run_(std::move(run)),
      build_(kernel_->build_for(run_)),
      everything_(run_.arrays) {
  const auto& program = build_.program;
  const auto& launch = run_.launch;
  const auto constants = read_only(Space::Constant, program.constants);
  const auto parameters = read_only(Space::Parameter, launch.parameters);
  everything_.insert(everything_.end(), {constants, parameters});
  for (const auto& site : program.sites) {
    sites_.push_back(site.space == Space::Argument    ? run_.sites.at(site.binding)
                     : site.space == Space::Constant  ? constants
                     : site.space == Space::Parameter ? parameters
                                                      : device::Mapping{});
  }
  invocation_ = {launch.grid, launch.dynamic_shared_bytes, run_.piece.trips().begin, run_.piece.trips().end,
                 launch.parameters.data()};

  const auto& schedule = build_.code.schedule();
  const auto shared_bytes = program.shared_bytes + launch.dynamic_shared_bytes;
  prototype_ = {.shared_stride = static_cast<std::uint32_t>(round_up(shared_bytes, kCacheLine)),
                .frame_stride = schedule.frame_bytes,
                .lanes = schedule.layout.lanes(),
                .shared_bytes = shared_bytes,
                .program = &program,
                .sites = sites_.data(),
                .everything = &everything_,
                .console = &console_};
  cut_into_chunks(threads);
}

void PieceRun::cut_into_chunks(unsigned threads) {
  const auto& schedule = build_.code.schedule();
  const auto& layout = schedule.layout;
  const auto& axes = run_.piece.axes;
  const auto rows = axes[1].size() * axes[2].size(), blocks = axes[0].size() * rows;
  most_private_bytes_ =
      std::clamp(blocks / threads * volume(layout.block), kLeastPrivateBytes, kMostPrivateBytes);
  // A gang that yields walks through memory in strides, so it had better be wide than one of many.
  const auto wanted_chunks = threads * (schedule.has_yields            ? 1
                                        : build_.program.loops.empty() ? kChunksPerThread
                                                                       : kChunksPerThreadWithLoops);
  // So many blocks fill their groups.
  const std::uint32_t unit = layout.is_flat ? layout.width / std::gcd(layout.width, layout.block[0]) : 1;
  const auto blocks_per_chunk = std::min(
      round_up(std::min(divide_up(blocks, wanted_chunks), kMostThreadsPerChunk / volume(layout.block)), unit),
      divide_up(blocks, threads));
  auto in_cache = schedule;
  if (!uses_local_memory(build_.program)) in_cache.local_bytes = 0;
  const auto scratch_per_unit =
      Scratch::bytes_for(in_cache, prototype_, 2 * unit) - Scratch::bytes_for(in_cache, prototype_, unit);
  const auto widest = schedule.has_lone_blocks
                          ? 1
                          : unit * std::max(scratch_per_gang() / std::max(scratch_per_unit, 1UL), 1UL);
  const auto longest = std::min(widest, blocks_per_chunk);
  prototype_.blocks = static_cast<std::uint32_t>(
      std::min(round_up(divide_up(axes[0].size(), divide_up(axes[0].size(), longest)), unit), longest));
  gangs_per_row_ = divide_up(axes[0].size(), prototype_.blocks);
  gangs_ = gangs_per_row_ * rows;
  gangs_per_chunk_ = schedule.has_yields ? 1 : std::max(blocks_per_chunk / prototype_.blocks, 1UL);
  chunks_ =
      schedule.has_meetings ? std::min<std::uint64_t>(gangs_, threads) : divide_up(gangs_, gangs_per_chunk_);
}

std::list<Windows> PieceRun::borrow_windows() {
  std::list<Windows> own;
  if (const std::scoped_lock lock(mutex_); !idle_windows_.empty())
    own.splice(own.end(), idle_windows_, idle_windows_.begin());
  if (own.empty()) own.emplace_back(build_.program, run_.launch.parameters, sites_, most_private_bytes_);
  return own;
}

void PieceRun::run_chunk(std::uint64_t chunk) noexcept {
  try {
    auto own = borrow_windows();
    build_.code.schedule().has_meetings ? run_resident_blocks(own.front()) : run_gangs(chunk, own.front());
    const std::scoped_lock lock(mutex_);
    idle_windows_.splice(idle_windows_.begin(), own);
  } catch (...) {
    fail(current_failure());
  }
}

Gang PieceRun::gang_at(std::uint64_t index, Windows& windows) const {
  const auto& axes = run_.piece.axes;
  const auto row = index / gangs_per_row_, x = axes[0].begin + index % gangs_per_row_ * prototype_.blocks;
  auto gang = prototype_;
  gang.first = {static_cast<std::uint32_t>(x),
                static_cast<std::uint32_t>(axes[1].begin + row % axes[1].size()),
                static_cast<std::uint32_t>(axes[2].begin + row / axes[1].size())};
  gang.blocks = static_cast<std::uint32_t>(std::min<std::uint64_t>(prototype_.blocks, axes[0].end - x));
  gang.windows = windows.data();
  return gang;
}

void PieceRun::run_gangs(std::uint64_t chunk, Windows& windows) {
  thread_local Scratch scratch;
  scratch.fit(build_.code.schedule(), prototype_);
  const auto end = std::min(gangs_, (chunk + 1) * gangs_per_chunk_);
  for (auto index = chunk * gangs_per_chunk_; index < end && !has_failed_.load(std::memory_order_relaxed);
       ++index) {
    auto gang = gang_at(index, windows);
    if (build_.code.function()(&invocation_, &gang, scratch.frames(), scratch.shared(), scratch.local()) == 0)
      fail(gang);
  }
}

/// Blocks start in their order, as kernels that wait for earlier blocks expect.
void PieceRun::run_resident_blocks(Windows& windows) {
  ResidentBlocks blocks(build_.code.function(), build_.code.schedule(), invocation_);
  while (!has_failed_.load(std::memory_order_relaxed)) {
    while (blocks.vacancies() > 0 && next_gang_ < gangs_) {
      if (const auto index = next_gang_++; index < gangs_) blocks.admit(gang_at(index, windows));
    }
    if (blocks.is_empty()) return;
    if (const auto failed = blocks.run()) fail(*failed);
  }
}

std::optional<Failure> PieceRun::finish() {
  for (auto& windows : idle_windows_) windows.combine();
  if (run_.printed) *run_.printed = console_.take();
  return failure_;
}

void PieceRun::restart(const std::uint8_t* parameters) {
  auto& own = run_.launch.parameters;
  std::copy_n(parameters, own.size(), own.begin());
  idle_windows_.clear();
  next_gang_ = 0;
  has_failed_ = false;
  failure_.reset();
}

bool PieceRun::is_brief() const {
  constexpr std::uint64_t kFewThreads = 1 << 14;
  return chunks_ == 1 || (build_.program.loops.empty() && !build_.code.schedule().has_meetings &&
                          volume(run_.launch.grid) * volume(run_.launch.block) <= kFewThreads);
}

void PieceRun::fail(Gang gang) {
  gang.fault.block = {gang.fault.block[0], gang.first[1], gang.first[2]};
  fail(describe(gang.fault, kernel_->image(), build_.program, run_.launch));
}

void PieceRun::fail(Failure failure) {
  if (!has_failed_.exchange(true)) failure_ = std::move(failure);
}

}  // namespace outspan::cpu
