#include "wire/messages.hpp"

#include "wire/codec.hpp"

/// Lists a struct's members for the codec. It is a structured binding, so forgetting one does not compile.
#define OUTSPAN_MEMBERS(Type, ...)                \
  template <class Archive>                        \
  void serialize(Archive& archive, Type& value) { \
    auto& [__VA_ARGS__] = value;                  \
    archive(__VA_ARGS__);                         \
  }

namespace outspan {

OUTSPAN_MEMBERS(Failure, kind, message)
OUTSPAN_MEMBERS(Printed, text, is_cut)
OUTSPAN_MEMBERS(ByteRange, begin, end)
OUTSPAN_MEMBERS(Strip, begin, width, pitch, rows)
OUTSPAN_MEMBERS(Packing, origin, pitch, gap)
OUTSPAN_MEMBERS(Indices, array, first, period, count, bytes, is_signed)
OUTSPAN_MEMBERS(Extremes, low, high)
OUTSPAN_MEMBERS(Extent, begin, end)
OUTSPAN_MEMBERS(Piece, axes)
OUTSPAN_MEMBERS(ArrayArgument, parameter, array, base, view)
OUTSPAN_MEMBERS(Launch, kernel, grid, block, dynamic_shared_bytes, parameters, arrays)
OUTSPAN_MEMBERS(ParameterSlot, offset, bytes)
OUTSPAN_MEMBERS(BinaryEntry, symbol, parameters)
OUTSPAN_MEMBERS(DeviceInfo, name, capacity, pool_bytes, is_capped, architecture, most_shared_bytes,
                resident_threads, peers, processors)
OUTSPAN_MEMBERS(Dtype, descr, kind, bytes)
OUTSPAN_MEMBERS(Reversal, offset, bytes, count, parts)
OUTSPAN_MEMBERS(StoredType, dtype, reversals)
OUTSPAN_MEMBERS(FileLayout, type, shape, offset, is_fortran)
OUTSPAN_MEMBERS(MemoryLevel, process, device, bytes)
OUTSPAN_MEMBERS(Step, id, executor, after, action, is_timed, levels)

namespace ptx {
OUTSPAN_MEMBERS(Image, name, entry, text, is_binary, is_pointer, labels, slots, variables, prints)
OUTSPAN_MEMBERS(Variant::Access, checks_bounds, checks_alignment, slice, is_packed)
OUTSPAN_MEMBERS(Variant, sites, has_spans, resumed)
}  // namespace ptx

namespace step {
OUTSPAN_MEMBERS(Part, array, strips)
OUTSPAN_MEMBERS(Declare, array, bytes, base)
OUTSPAN_MEMBERS(Release, array)
OUTSPAN_MEMBERS(AddKernel, kernel, image)
OUTSPAN_MEMBERS(DropKernel, kernel)
OUTSPAN_MEMBERS(Expose, array, range)
OUTSPAN_MEMBERS(Withdraw, exposure)
OUTSPAN_MEMBERS(Window, exposure, origin, key)
OUTSPAN_MEMBERS(Fetch, part, source, window)
OUTSPAN_MEMBERS(Deliver, part, window)
OUTSPAN_MEMBERS(Occupy, array, huge_pages, is_sparse)
OUTSPAN_MEMBERS(Reserve, parts)
OUTSPAN_MEMBERS(Evict, array, pages, spilled)
OUTSPAN_MEMBERS(Restore, part)
OUTSPAN_MEMBERS(Unpin, array)
OUTSPAN_MEMBERS(OpenInput, array, path, stamp, layout)
OUTSPAN_MEMBERS(ReadFile, part, is_final, is_passing)
OUTSPAN_MEMBERS(OpenOutput, file, path, name)
OUTSPAN_MEMBERS(WriteFile, source, file, shift)
OUTSPAN_MEMBERS(CloseOutput, file)
OUTSPAN_MEMBERS(Place, device, bias, packing)
OUTSPAN_MEMBERS(Upload, part, to)
OUTSPAN_MEMBERS(Download, part, from)
OUTSPAN_MEMBERS(Move, part, from, to)
OUTSPAN_MEMBERS(Clear, device, ranges, word)
OUTSPAN_MEMBERS(Grow, device, bytes)
OUTSPAN_MEMBERS(Inspect, device, binary, symbol)
OUTSPAN_MEMBERS(Fill, part, origin, pattern)
OUTSPAN_MEMBERS(Copy, source, target, shift)
OUTSPAN_MEMBERS(Combine, part, source, operation, bytes)
OUTSPAN_MEMBERS(Summarise, indices, granules)
OUTSPAN_MEMBERS(Binding, array, range, base, place)
OUTSPAN_MEMBERS(Run, device, launch, piece, sites, arrays, variant, prints)
OUTSPAN_MEMBERS(Chain, links, order, parameters)
template <class Archive>
void serialize(Archive& /*archive*/, Conclude& /*value*/) {}
}  // namespace step

namespace wire {

OUTSPAN_MEMBERS(WorkerLimits, device_bytes, host_bytes, threads, device, spill_dir, is_sealed)
OUTSPAN_MEMBERS(Hello, limits, shares_memory, names, rank, siblings, times_pieces, times_steps, id,
                context_key, timeout_ms)
OUTSPAN_MEMBERS(Welcome, refusal, pid, devices, notice, limits)
OUTSPAN_MEMBERS(PeerLost, worker)
template <class Archive>
void serialize(Archive& /*archive*/, Renew& /*value*/) {}
OUTSPAN_MEMBERS(Report, step, failure, key, pool_bytes, entries, extremes, nanoseconds, ended, printed,
                failed_calls, collapse)

template <>
std::pair<ErrorKind, ErrorKind> first_and_last() {
  return {ErrorKind::Compile, ErrorKind::Internal};
}
template <>
std::pair<DeviceKind, DeviceKind> first_and_last() {
  return {DeviceKind::Auto, DeviceKind::Cuda};
}
template <>
std::pair<ptx::AtomicOp, ptx::AtomicOp> first_and_last() {
  return {ptx::AtomicOp::Add, ptx::AtomicOp::BfloatMax};
}

template <class Message>
Bytes encode(const Message& message) {
  return Encoder()(message).take();
}

template <class Message>
Message decode(const Bytes& bytes) {
  Message message;
  Decoder{bytes}(message).finish();
  return message;
}

template Bytes encode(const Hello&);
template Bytes encode(const Welcome&);
template Bytes encode(const Order&);
template Bytes encode(const Report&);
template Hello decode(const Bytes&);
template Welcome decode(const Bytes&);
template Order decode(const Bytes&);
template Report decode(const Bytes&);

}  // namespace wire
}  // namespace outspan
