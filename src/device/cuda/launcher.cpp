#include "device/cuda/launcher.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "device/fault.hpp"

namespace outspan::cuda {
namespace {

using rewrite::FaultRecord;
using Kind = rewrite::Input::Kind;

/// Where a logical address would lie, if all of its array lay as `mapping` does and nothing were left out.
std::uint64_t pointer_by(const device::Mapping& mapping, std::uint64_t logical) {
  return address_of(mapping.address) + (logical - mapping.logical);
}

const ArrayArgument* argument_for(const Launch& launch, std::uint32_t parameter) {
  const auto found = std::ranges::find(launch.arrays, parameter, &ArrayArgument::parameter);
  return found == launch.arrays.end() ? nullptr : &*found;
}

/// A slice of which this piece has nothing is touched by none of its threads.
std::uint64_t slice_input(const device::Run& run, const ptx::Program& model, rewrite::Input input) {
  for (const auto id : run.sites.ids()) {
    const auto& mapping = run.sites[id];
    if (run.variant.sites[raw(id)].slice != input.index || mapping.bytes == 0) continue;
    if (input.kind == Kind::SliceOrigin) return pointer_by(mapping, mapping.packing.origin);
    if (input.kind == Kind::SliceReciprocal) return mapping.packing.reciprocal();
    if (input.kind == Kind::SliceGap) return mapping.packing.gap;
    const bool is_state = id == model.sites.end_id();
    const auto& argument =
        is_state ? run.launch.arrays.back() : *argument_for(run.launch, model.sites[id].parameter);
    return pointer_by(mapping, argument.base + argument.view.begin);
  }
  return 0;
}

std::uint64_t view_pointer(const device::Run& run, std::uint32_t parameter) {
  const auto* argument = argument_for(run.launch, parameter);
  if (argument == nullptr) return 0;
  const auto& mapping = run.arrays.at(argument - run.launch.arrays.data());
  return mapping.bytes == 0 ? 0 : pointer_by(mapping, argument->base + argument->view.begin);
}

Failure refusal(const PieceRun& piece, const DriverError& error) {
  const auto& name = piece.kernel->image().name;
  if (error.status() == CUDA_ERROR_OUT_OF_MEMORY) {
    return {ErrorKind::Capacity,
            fmt::format(
                "The GPU has no room for the local memory of '{}', so {}. Lower device_memory, or end other "
                "programs on it.",
                name, error.what())};
  }
  return {
      ErrorKind::Kernel,
      fmt::format("For '{}', {}. Its code allows {} threads in a block; check that, and the shared memory.",
                  name, error.what(), piece.code->most_threads)};
}

}  // namespace

Launcher::Launcher(Gpu& gpu, std::size_t most_running) : gpu_(gpu) {
  void* records = nullptr;
  check(driver().cuMemHostAlloc(&records, most_running * sizeof(FaultRecord), CU_MEMHOSTALLOC_DEVICEMAP),
        "allocate host memory");
  check(driver().cuMemHostGetDevicePointer(&records_on_device_, records, 0), "map host memory");
  records_ = static_cast<FaultRecord*>(records);
  std::uninitialized_value_construct_n(records_, most_running);
  check(driver().cuMemAlloc(&claims_, most_running * sizeof serial_), "allocate memory");
  check(driver().cuMemsetD8Async(claims_, 0, most_running * sizeof serial_, nullptr), "clear memory");
  check(driver().cuStreamSynchronize(nullptr), "clear memory");
  for (std::size_t slot = 0; slot < most_running; ++slot) free_slots_.push_back(slot);
}

std::size_t Launcher::slot_for(PieceRun& piece) {
  if (!piece.fault_slot) {
    const std::scoped_lock lock(mutex_);
    piece.fault_slot = free_slots_.at(free_slots_.size() - 1);
    free_slots_.pop_back();
  }
  return *piece.fault_slot;
}

std::uint64_t Launcher::value_of(rewrite::Input input, PieceRun& piece) {
  const auto& run = piece.run;
  switch (input.kind) {
    case Kind::FirstBlock: return run.piece.axes.at(input.index).begin;
    case Kind::GridSize: return run.launch.grid.at(input.index);
    case Kind::FirstTrip: return run.piece.trips().begin;
    case Kind::EndTrip: return run.piece.trips().end;
    case Kind::SlicePointer:
    case Kind::SliceOrigin:
    case Kind::SliceReciprocal:
    case Kind::SliceGap: return slice_input(run, piece.kernel->model(), input);
    case Kind::ViewPointer: return view_pointer(run, input.index);
    case Kind::ViewBytes: {
      const auto* argument = argument_for(run.launch, input.index);
      return argument == nullptr ? 0 : argument->view.size();
    }
    case Kind::Serial: return serial_;
    case Kind::Claim: return claims_ + slot_for(piece) * sizeof serial_;
    case Kind::Record: return records_on_device_ + slot_for(piece) * sizeof(FaultRecord);
    case Kind::LogCursor: return piece.log->cursor();
    case Kind::Log: return piece.log->start();
  }
  return 0;
}

void Launcher::start(PieceRun& piece, CUstream stream, void** parameters, void** extra) {
  auto& code = *piece.code;
  const auto& launch = piece.run.launch;
  const auto shared_bytes = code.static_shared_bytes + launch.dynamic_shared_bytes;
  if (shared_bytes > code.most_dynamic_shared) {
    check(driver().cuFuncSetAttribute(code.function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                      static_cast<int>(shared_bytes)),
          "provide the shared memory");
    code.most_dynamic_shared = shared_bytes;
  }
  const auto blocks = [&](std::size_t axis) {
    return static_cast<unsigned>(piece.run.piece.axes.at(axis).size());
  };
  gpu_.with_reserve([&] {
    check(driver().cuLaunchKernel(code.function, blocks(0), blocks(1), blocks(2), launch.block[0],
                                  launch.block[1], launch.block[2], shared_bytes, stream, parameters, extra),
          "launch");
  });
}

void Launcher::launch_rewritten(PieceRun& piece, CUstream stream) {
  ++serial_;
  if (piece.log != nullptr) piece.log->rewind(stream);
  auto& own = piece.run.launch.parameters;
  if (own.empty()) own.push_back(0);  // PTX has no empty array.
  std::vector<std::uint64_t> inputs;
  for (const auto input : piece.code->inputs) inputs.push_back(value_of(input, piece));
  std::vector<void*> parameters{own.data()};
  for (auto& input : inputs) parameters.push_back(&input);
  start(piece, stream, parameters.data(), nullptr);
}

/// The parameters go as one buffer, so that a signature that lists too few cannot make the driver read beyond
/// them.
void Launcher::launch_binary(PieceRun& piece, CUstream stream) {
  auto& bytes = piece.run.launch.parameters;
  for (const auto& argument : piece.run.launch.arrays) {
    const auto pointer = view_pointer(piece.run, argument.parameter);
    std::memcpy(&bytes[piece.kernel->image().slots.at(argument.parameter).offset], &pointer, sizeof pointer);
  }
  auto size = bytes.size();  // The driver refuses padding at the end.
  std::array<void*, 5> buffer{CU_LAUNCH_PARAM_BUFFER_POINTER, bytes.data(), CU_LAUNCH_PARAM_BUFFER_SIZE,
                              &size, CU_LAUNCH_PARAM_END};
  start(piece, stream, nullptr, bytes.empty() ? nullptr : buffer.data());
}

void Launcher::launch(PieceRun& piece, CUstream stream) try {
  piece.kernel->image().is_binary ? launch_binary(piece, stream) : launch_rewritten(piece, stream);
} catch (const DriverError& error) {
  // Any other status is that of an earlier fault, which has destroyed the context.
  const auto status = error.status();
  if (status != CUDA_ERROR_OUT_OF_MEMORY && status != CUDA_ERROR_INVALID_VALUE &&
      status != CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES && status != CUDA_ERROR_INVALID_CLUSTER_SIZE)
    throw;
  piece.failure = refusal(piece, error);
}

void Launcher::conclude(PieceRun& piece) {
  if (piece.log != nullptr && !piece.failure) {
    auto printed = piece.log->take(piece.kernel->model());
    if (piece.run.printed) *piece.run.printed = std::move(printed);
  }
  if (!piece.fault_slot) return;
  if (const auto record = std::exchange(records_[*piece.fault_slot], {}); record.code != 0) {
    const device::Fault fault{
        ptx::ValueId{record.code & ~(FaultRecord::kHappened | FaultRecord::kMisaligned)}, record.address,
        (record.code & FaultRecord::kMisaligned) != 0, record.block};
    piece.failure = describe(fault, piece.kernel->image(), piece.kernel->model(), piece.run.launch);
  }
  const std::scoped_lock lock(mutex_);
  free_slots_.push_back(*piece.fault_slot);
}

}  // namespace outspan::cuda
