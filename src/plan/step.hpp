#pragma once
#include <optional>
#include <variant>

#include "base/packing.hpp"
#include "footprint/index_summary.hpp"
#include "plan/cluster.hpp"
#include "ptx/image.hpp"
#include "ptx/variant.hpp"

/// The orders that the planner gives. Each process has host memory for the whole of every array that it
/// knows, zero at first and backed only where it is touched. A device goes by its place among its worker's.
namespace outspan::step {

/// Some bytes of one array.
struct Part {
  ArrayId array{};
  std::vector<Strip> strips;  ///< No two overlap.

  std::vector<ByteRange> ranges() const { return Region::of(strips).ranges(); }
};

struct Declare {
  ArrayId array{};
  std::uint64_t bytes = 0, base = 0;
};
struct Release {
  ArrayId array{};
};
struct AddKernel {
  KernelId kernel{};
  ptx::Image image;
};
struct DropKernel {
  KernelId kernel{};
};

/// Opens the array's host memory to one-sided access, and reports the key.
struct Expose {
  ArrayId array{};
};
/// Gets bytes from another process's host memory. Whoever sends the step fills in the key, if one is needed.
struct Fetch {
  Part part;
  WorkerId source{};
  Bytes key;
};
/// Puts bytes into the controller's memory.
struct Deliver {
  Part part;
  Bytes key;
};

/// An array's byte is at its offset plus `bias` in the device's pool, modulo 2^64, less what is left out.
struct Place {
  std::uint32_t device = 0;
  std::uint64_t bias = 0;
  Packing packing;

  std::uint64_t of(std::uint64_t offset) const { return offset + bias - packing.removed_before(offset); }
};
struct Upload {
  Part part;
  Place to;
};
struct Download {
  Part part;
  Place from;
};
/// Within one pool, or from a peer's. Each strip is one row.
struct Move {
  Part part;
  Place from, to;
};
/// Repeats a word over bytes of a pool. Unless its bytes are all alike, the ranges are aligned to it.
struct Clear {
  std::uint32_t device = 0;
  std::vector<ByteRange> ranges;
  std::uint32_t word = 0;
};
/// Tries to give a pool this many bytes, and reports how many it has.
struct Grow {
  std::uint32_t device = 0;
  std::uint64_t bytes = 0;
};
/// Reports the kernels of a cubin or a fatbin; see Device::inspect.
struct Inspect {
  std::uint32_t device = 0;
  std::string binary, symbol;
};

/// Repeats `pattern`, which would start at `origin`.
struct Fill {
  Part part;
  std::uint64_t origin = 0;
  Bytes pattern;
};
/// Each byte of `source` goes to its offset plus `shift` in `target`, modulo 2^64.
struct Copy {
  Part source;
  ArrayId target{};
  std::uint64_t shift = 0;
};

/// Applies each element of `source` to the one at the same offset in `part`, as an atomic would.
struct Combine {
  Part part;
  ArrayId source{};
  ptx::AtomicOp operation = ptx::AtomicOp::Add;
  std::uint32_t bytes = 0;
};
/// Reports the extremes of these granules, in order.
struct Summarise {
  Indices indices;
  std::vector<Extent> granules;
};

/// Where a kernel finds some bytes of an array.
struct Binding {
  ArrayId array{};
  ByteRange range;
  std::uint64_t base = 0;      ///< The logical address at which the kernel looks for the array.
  std::optional<Place> place;  ///< In the pool; otherwise in host memory.
};
struct Run {
  std::uint32_t device = 0;
  Launch launch;
  Piece piece;
  std::vector<Binding> sites;
  std::vector<Binding> arrays;  ///< As Footprint::arguments.
  ptx::Variant variant;
  bool prints = false;  ///< Whether its report may bring text.
};

/// The controller reads bytes of a loaded array from its file.
struct ReadFile {
  Part part;
};
/// Ends an operation, in the controller. It follows the operation's steps, and the conclusions of all earlier
/// operations that it conflicts with. A read or write by the program happens in this step.
struct Conclude {};

using Action =
    std::variant<Declare, Release, AddKernel, DropKernel, Expose, Fetch, Deliver, Upload, Download, Move,
                 Clear, Grow, Inspect, Fill, Copy, Combine, Summarise, Run, ReadFile, Conclude>;

}  // namespace outspan::step

namespace outspan {

struct Step {
  StepId id{};
  WorkerId executor = kController;
  std::vector<StepId> after;  ///< Earlier steps only.
  step::Action action;
};

using Steps = std::vector<Step>;

}  // namespace outspan
