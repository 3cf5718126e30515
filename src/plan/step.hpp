#pragma once
#include <optional>
#include <variant>

#include "base/packing.hpp"
#include "files/npy.hpp"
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

/// Opens some of the array's host memory to one-sided access, and reports the key.
struct Expose {
  ArrayId array{};
  ByteRange range;
};
/// Closes what an Expose has opened. A Release does so too.
struct Withdraw {
  StepId exposure{};
};
/// How to reach another process's memory, unless it is mapped.
struct Window {
  std::optional<StepId> exposure;
  std::uint64_t origin = 0;  ///< Where in the array it starts.
  Bytes key;                 ///< Filled in by whoever sends the step.
};
/// Gets bytes from another process's host memory.
struct Fetch {
  Part part;
  WorkerId source{};
  Window window;
};
/// Puts bytes into the controller's memory.
struct Deliver {
  Part part;
  Window window;
};

/// Readies pages of host memory that are about to be used.
struct Occupy {
  ArrayId array{};
  std::vector<ByteRange> huge_pages;  ///< All of each is wanted.
  bool is_sparse = false;             ///< From here on, the array must take no pages but those it touches.
};
/// Takes disk space for pages that may have to be spilled.
struct Reserve {
  std::vector<Part> parts;
};
/// Writes some pages to the spill file, and then gives all of them back.
struct Evict {
  ArrayId array{};
  std::vector<ByteRange> pages, spilled;
};
/// Reads whole pages from the spill file.
struct Restore {
  Part part;
};
/// Has the devices let go of the array's pages, which are about to come and go. They no longer lock them for
/// speed.
struct Unpin {
  ArrayId array{};
};

/// A worker opens a loaded array's file. It fails unless it finds the same one as the controller.
struct OpenInput {
  ArrayId array{};
  std::string path, stamp;
  FileLayout layout;
};
/// Reads bytes of a loaded array from its file.
struct ReadFile {
  Part part;
  bool is_final = false;    ///< These bytes will not be read again.
  bool is_passing = false;  ///< They are part of more than memory holds, so no cache should keep them.
};

enum class FileId : std::uint64_t {};
/// A worker opens the file that the controller has made for a save, if it sees it.
struct OpenOutput {
  FileId file{};
  std::string path, name;
};
/// Each byte of `source` goes to its offset plus `shift` in the file, modulo 2^64.
struct WriteFile {
  Part source;
  FileId file{};
  std::uint64_t shift = 0;
};
/// Syncs and closes. The controller also puts the file in its place, unless the save has been given up.
struct CloseOutput {
  FileId file{};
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
/// Runs launches one after another. Each is one of `links`, with parameters of its own. None prints.
struct Chain {
  std::vector<Run> links;
  Bytes order;       ///< The link of each.
  Bytes parameters;  ///< Of each, end to end.
};

/// Ends an operation, in the controller. It follows the operation's steps, and the conclusions of all earlier
/// operations that it conflicts with. A read or write by the program happens in this step.
struct Conclude {};

using Action =
    std::variant<Declare, Release, AddKernel, DropKernel, Expose, Withdraw, Fetch, Deliver, Occupy, Reserve,
                 Evict, Restore, Unpin, OpenInput, ReadFile, OpenOutput, WriteFile, CloseOutput, Upload,
                 Download, Move, Clear, Grow, Inspect, Fill, Copy, Combine, Summarise, Run, Chain, Conclude>;

}  // namespace outspan::step

namespace outspan {

/// How much of some memory is in use.
struct MemoryLevel {
  WorkerId process{};
  std::optional<std::uint32_t> device;  ///< Otherwise it is host memory.
  std::uint64_t bytes = 0;
};

struct Step {
  StepId id{};
  WorkerId executor = kController;
  std::vector<StepId> after;  ///< Earlier steps only.
  step::Action action;
  bool is_timed = false;            ///< Whether the planner wants to hear how long it took.
  std::vector<MemoryLevel> levels;  ///< With Cluster::is_traced: those that have changed, as of this step.
};

using Steps = std::vector<Step>;

}  // namespace outspan
