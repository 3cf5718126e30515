// Device memory, page-locked memory, and copies.
#include "driver/memory.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <map>

#include "base/pages.hpp"
#include "driver/streams.hpp"

using namespace outspan;
using namespace stand_in;

namespace {

constexpr std::uint64_t kFirstZone = std::uint64_t{1} << 62, kZoneBytes = std::uint64_t{1} << 45;
constexpr std::uint64_t kGranularity = 2 << 20;

struct Physical {
  CUcontext owner = nullptr;
  std::uint64_t bytes = 0;
  ~Physical() { owner->used_bytes -= bytes; }
};

struct Zone {
  std::uint64_t bytes = 0;
  Pages backing;
  bool is_reservation = false;
  std::map<std::uint64_t, std::shared_ptr<Physical>> mappings;  // by offset
  std::map<const CUctx_st*, Region> accessible;
};

struct Locked {
  std::uint64_t bytes = 0;
  CUcontext context = nullptr;  ///< Null if it is portable.
  bool is_registered = false;
};

struct Memory {
  std::deque<Zone> zones;
  std::map<CUmemGenericAllocationHandle, std::shared_ptr<Physical>> handles;
  CUmemGenericAllocationHandle last_handle = 0;
  std::map<std::uint64_t, Locked> locked;  // by address
};

Memory& memory() {
  static auto* instance = new Memory;
  return *instance;
}

CUdeviceptr start_of_zone(std::size_t index) { return kFirstZone + index * kZoneBytes + kZoneBytes / 2; }
std::size_t zone_index(CUdeviceptr address) { return (address - kFirstZone) / kZoneBytes; }
std::uint64_t number_of(const void* pointer) { return reinterpret_cast<std::uint64_t>(pointer); }

CUdeviceptr add_zone(std::uint64_t bytes, bool is_reservation) {
  memory().zones.push_back({bytes, Pages::anonymous(bytes), is_reservation});
  return start_of_zone(memory().zones.size() - 1);
}

/// The zone that holds all of the range, and the range's place in it.
std::pair<Zone&, ByteRange> locate(CUdeviceptr address, std::uint64_t bytes) {
  const auto index = zone_index(address);
  require(index < memory().zones.size() && address >= start_of_zone(index));
  const ByteRange range{address - start_of_zone(index), address - start_of_zone(index) + bytes};
  require(range.end <= memory().zones[index].bytes);
  return {memory().zones[index], range};
}

CUcontext owner_of(const Zone& zone) {
  return zone.mappings.empty() ? nullptr : zone.mappings.begin()->second->owner;
}

/// Enabling peer access opens allocations, but not mappings in a reservation.
std::byte* on_device(const CUctx_st& gpu, CUdeviceptr address, std::uint64_t bytes) {
  const auto [zone, range] = locate(address, bytes);
  const bool is_open = !zone.is_reservation && std::ranges::count(gpu.enabled_peers, owner_of(zone)) > 0;
  require(is_open || zone.accessible[&gpu].contains(range));
  return zone.backing.data() + range.begin;
}

/// The driver would copy pageable memory too, but not at the same time as anything else.
const Locked& require_locked(const CUctx_st& gpu, const void* start, std::uint64_t bytes) {
  auto found = memory().locked.upper_bound(number_of(start));
  found = found == memory().locked.begin() ? memory().locked.end() : std::prev(found);
  if (found == memory().locked.end() || number_of(start) >= found->first + found->second.bytes)
    violation("an asynchronous copy touches pageable memory");
  const auto& [address, locked] = *found;
  if (locked.context != nullptr && locked.context != &gpu)
    violation("memory is locked for another context only");
  require(number_of(start) + bytes <= address + locked.bytes);
  return locked;
}

std::shared_ptr<Physical> allocate(CUctx_st& gpu, std::uint64_t bytes) {
  take_memory(gpu, bytes);
  return std::shared_ptr<Physical>(new Physical{&gpu, bytes});
}

void copy_later(CUctx_st& gpu, CUstream stream, std::string_view kind, void* to, const void* from,
                std::uint64_t bytes, const Locked* host = nullptr) {
  if (host == nullptr &&
      ByteRange{number_of(to), number_of(to) + bytes}.overlaps({number_of(from), number_of(from) + bytes}))
    violation("a copy overlaps itself");
  const auto* way = host == nullptr ? "" : host->is_registered ? " host=registered" : " host=allocated";
  submit(gpu, stream, kind, fmt::format("bytes={}{}", bytes, way), [=](const auto& finish) {
    std::memcpy(to, from, bytes);
    finish(CUDA_SUCCESS);
  });
}

template <class T>
CUresult fill_later(CUdeviceptr address, T value, std::size_t count, CUstream stream) {
  return in_context([&](CUctx_st& gpu, Lock&) {
    require(address % sizeof value == 0);
    auto* start = reinterpret_cast<T*>(on_device(gpu, address, count * sizeof value));
    submit(gpu, stream, "clear", fmt::format("bytes={}", count * sizeof value), [=](const auto& finish) {
      std::fill_n(start, count, value);
      finish(CUDA_SUCCESS);
    });
  });
}

void require_properties(const CUmemAllocationProp& properties) {
  require(!has_flaw("no-virtual-memory"), CUDA_ERROR_NOT_SUPPORTED);
  require(properties.type == CU_MEM_ALLOCATION_TYPE_PINNED &&
          properties.location.type == CU_MEM_LOCATION_TYPE_DEVICE);
}

}  // namespace

namespace stand_in {

std::optional<device::Mapping> memory_near(const CUctx_st& gpu, CUdeviceptr address) {
  const auto index = zone_index(address);
  if (index >= memory().zones.size()) return std::nullopt;
  auto& zone = memory().zones[index];
  const auto ranges = zone.accessible[&gpu].ranges();
  if (ranges.size() > 1) violation("a reservation with holes is not modelled");
  const auto range = ranges.empty() ? ByteRange{} : ranges.front();
  return device::Mapping{start_of_zone(index) + range.begin, range.size(), zone.backing.data() + range.begin};
}

std::vector<device::Mapping> memory_of(const CUctx_st& gpu) {
  std::vector<device::Mapping> all;
  Region host;
  for (const auto& [address, locked] : memory().locked) {
    if (locked.context == nullptr || locked.context == &gpu)
      host.add(ByteRange{address, address + locked.bytes});
  }
  for (const auto range : host.ranges())
    all.push_back({range.begin, range.size(),
                   reinterpret_cast<std::byte*>(range.begin)});  // NOLINT(performance-no-int-to-ptr)
  for (std::size_t i = 0; i < memory().zones.size(); ++i) all.push_back(*memory_near(gpu, start_of_zone(i)));
  return all;
}

void take_memory(CUctx_st& gpu, std::uint64_t bytes) {
  require(bytes <= machine().free_bytes(gpu), CUDA_ERROR_OUT_OF_MEMORY);
  gpu.used_bytes += bytes;
  log(fmt::format("memory gpu={} used={}", gpu.index, gpu.used_bytes));
}

}  // namespace stand_in

CUresult cuMemGetInfo(size_t* free, size_t* total) {
  return in_context([&](CUctx_st& gpu, Lock&) {
    // Another program may allocate at any moment, so the answer can be out of date at once.
    *free =
        has_flaw("stale-free-memory") ? machine().memory_bytes - gpu.used_bytes : machine().free_bytes(gpu);
    *total = machine().memory_bytes;
  });
}

CUresult cuMemAlloc(CUdeviceptr* address, size_t bytes) {
  return in_context([&](CUctx_st& gpu, Lock&) {
    require(bytes > 0);
    auto physical = allocate(gpu, bytes);
    *address = add_zone(bytes, false);
    auto& zone = memory().zones.back();
    zone.mappings[0] = std::move(physical);
    zone.accessible[&gpu] = ByteRange{0, bytes};
    // New memory holds what it held before; and 1 is the likeliest number to be mistaken for something.
    std::fill_n(reinterpret_cast<std::uint64_t*>(zone.backing.data()),
                std::min<std::size_t>(bytes, 1 << 16) / 8, 1);
  });
}

CUresult cuMemFree(CUdeviceptr address) {
  return in_context([&](CUctx_st& gpu, Lock& lock) {
    drain(gpu, lock);
    const auto [zone, range] = locate(address, 1);
    require(range.begin == 0 && !zone.is_reservation);
    zone = {};
  });
}

CUresult cuMemGetAllocationGranularity(size_t* bytes, const CUmemAllocationProp* properties,
                                       CUmemAllocationGranularity_flags /*option*/) {
  return started([&](Lock&) { require_properties(*properties), *bytes = kGranularity; });
}

CUresult cuMemAddressReserve(CUdeviceptr* address, size_t bytes, size_t alignment, CUdeviceptr /*hint*/,
                             unsigned long long flags) {
  return started([&](Lock&) {
    require(bytes > 0 && bytes % kGranularity == 0 && (alignment & (alignment - 1)) == 0 && flags == 0);
    *address = add_zone(bytes, true);
  });
}

CUresult cuMemCreate(CUmemGenericAllocationHandle* handle, size_t bytes,
                     const CUmemAllocationProp* properties, unsigned long long flags) {
  return started([&](Lock&) {
    require_properties(*properties);
    require(bytes > 0 && bytes % kGranularity == 0 && flags == 0);
    auto physical = allocate(gpu_of(properties->location.id), bytes);
    memory().handles[*handle = ++memory().last_handle] = std::move(physical);
  });
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle) {
  return started([&](Lock&) {
    if (memory().handles.erase(handle) == 0) violation("an unknown handle is released");
  });
}

CUresult cuMemMap(CUdeviceptr address, size_t bytes, size_t offset, CUmemGenericAllocationHandle handle,
                  unsigned long long flags) {
  return started([&](Lock&) {
    const auto [zone, range] = locate(address, bytes);
    require(zone.is_reservation && memory().handles.contains(handle) && offset == 0 && flags == 0);
    require(range.begin % kGranularity == 0 && bytes == memory().handles[handle]->bytes);
    for (const auto& [begin, physical] : zone.mappings)
      require(!range.overlaps({begin, begin + physical->bytes}));
    zone.mappings[range.begin] = memory().handles[handle];
  });
}

CUresult cuMemUnmap(CUdeviceptr address, size_t bytes) {
  return started([&](Lock&) {
    const auto [zone, range] = locate(address, bytes);
    require(zone.mappings.contains(range.begin) && zone.mappings[range.begin]->bytes == bytes);
    zone.mappings.erase(range.begin);
    for (auto& [gpu, region] : zone.accessible) region.remove(range);
  });
}

CUresult cuMemSetAccess(CUdeviceptr address, size_t bytes, const CUmemAccessDesc* users, size_t count) {
  return started([&](Lock&) {
    const auto [zone, range] = locate(address, bytes);
    require(zone.mappings.contains(range.begin) && zone.mappings[range.begin]->bytes == bytes);
    for (const auto& [location, flags] : std::span(users, count)) {
      const auto& user = gpu_of(location.id);
      require(location.type == CU_MEM_LOCATION_TYPE_DEVICE && flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE);
      require(&user == zone.mappings[range.begin]->owner || !has_flaw("no-peers"), CUDA_ERROR_INVALID_DEVICE);
      zone.accessible[&user].add(range);
    }
  });
}

CUresult cuMemHostAlloc(void** start, size_t bytes, unsigned flags) {
  return in_context([&](CUctx_st& gpu, Lock& lock) {
    require(bytes > 0 && (flags & ~(CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP)) == 0);
    drain(gpu, lock);
    *start = (new Pages(Pages::anonymous(bytes)))->data();  // Nothing frees it.
    std::memset(*start, 0x5a, std::min<std::size_t>(bytes, 1 << 16));
    memory().locked[number_of(*start)] = {bytes, (flags & CU_MEMHOSTALLOC_PORTABLE) != 0 ? nullptr : &gpu};
  });
}

CUresult cuMemHostGetDevicePointer(CUdeviceptr* address, void* start, unsigned flags) {
  return in_context([&](CUctx_st& gpu, Lock&) {
    require(flags == 0);
    require_locked(gpu, start, 1);
    *address = number_of(start);
  });
}

CUresult cuMemHostRegister(void* start, size_t bytes, unsigned flags) {
  return in_context([&](CUctx_st& gpu, Lock&) {
    require(bytes > 0 && number_of(start) % kPageBytes == 0 && msync(start, bytes, MS_ASYNC) == 0);
    require(!has_flaw("no-pinning"), CUDA_ERROR_OUT_OF_MEMORY);
    for (const auto& [address, locked] : memory().locked) {
      require(
          !ByteRange{address, address + locked.bytes}.overlaps({number_of(start), number_of(start) + bytes}),
          CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED);
    }
    memory().locked[number_of(start)] = {bytes, (flags & CU_MEMHOSTREGISTER_PORTABLE) != 0 ? nullptr : &gpu,
                                         true};
    log(fmt::format("register bytes={}", bytes));
  });
}

CUresult cuMemHostUnregister(void* start) {
  return in_context([&](CUctx_st& gpu, Lock& lock) {
    drain(gpu, lock);
    const auto entry = memory().locked.extract(number_of(start));
    require(entry && entry.mapped().is_registered, CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED);
    if (msync(start, entry.mapped().bytes, MS_ASYNC) != 0) violation("registered memory was unmapped");
    log(fmt::format("unregister bytes={}", entry.mapped().bytes));
  });
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t bytes, CUstream stream) {
  return in_context([&](CUctx_st& gpu, Lock&) {
    copy_later(gpu, stream, "upload", on_device(gpu, to, bytes), from, bytes,
               &require_locked(gpu, from, bytes));
  });
}

CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return in_context([&](CUctx_st& gpu, Lock&) {
    copy_later(gpu, stream, "download", to, on_device(gpu, from, bytes), bytes,
               &require_locked(gpu, to, bytes));
  });
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return in_context([&](CUctx_st& gpu, Lock&) {
    auto* source = on_device(gpu, from, bytes);
    copy_later(gpu, stream, owner_of(locate(from, bytes).first) == &gpu ? "move" : "peer",
               on_device(gpu, to, bytes), source, bytes);
  });
}

CUresult cuMemcpy2DAsync(const CUDA_MEMCPY2D* order, CUstream stream) {
  return in_context([&](CUctx_st& gpu, Lock&) {
    const bool is_upload = order->srcMemoryType == CU_MEMORYTYPE_HOST;
    if (order->srcXInBytes + order->srcY + order->dstXInBytes + order->dstY != 0 ||
        (is_upload ? order->dstMemoryType : order->srcMemoryType) != CU_MEMORYTYPE_DEVICE ||
        (!is_upload && order->dstMemoryType != CU_MEMORYTYPE_HOST))
      violation("a copy of rows is of a kind that the stand-in lacks");
    const auto extent = [&](std::size_t pitch) {
      require(pitch >= order->WidthInBytes && pitch < 1U << 31 && order->Height > 0);
      return (order->Height - 1) * pitch + order->WidthInBytes;
    };
    const auto to_bytes = extent(order->dstPitch), from_bytes = extent(order->srcPitch);
    require_locked(gpu, is_upload ? order->srcHost : order->dstHost, is_upload ? from_bytes : to_bytes);
    const device::Segment rows{
        is_upload ? on_device(gpu, order->dstDevice, to_bytes) : static_cast<std::byte*>(order->dstHost),
        is_upload ? static_cast<const std::byte*>(order->srcHost)
                  : on_device(gpu, order->srcDevice, from_bytes),
        order->WidthInBytes,
        order->Height,
        order->dstPitch,
        order->srcPitch};
    submit(gpu, stream, is_upload ? "upload" : "download",
           fmt::format("bytes={} rows={}", rows.rows * rows.bytes, rows.rows), [rows](const auto& finish) {
             rows.copy();
             finish(CUDA_SUCCESS);
           });
  });
}

CUresult cuMemsetD8Async(CUdeviceptr address, unsigned char value, size_t count, CUstream stream) {
  return fill_later(address, value, count, stream);
}

CUresult cuMemsetD32Async(CUdeviceptr address, unsigned value, size_t count, CUstream stream) {
  return fill_later(address, value, count, stream);
}
