#pragma once
#include "base/printed.hpp"
#include "ptx/image.hpp"
#include "ptx/variant.hpp"

/// Turns a kernel into PTX that runs any piece of a launch on a GPU.
///
/// Pointers keep their logical values, and each access is moved to where its slice lies. The kernel's own
/// parameters come first, as one block of bytes. What differs from piece to piece follows, in inputs of eight
/// bytes each. All shared memory is dynamic.
namespace outspan::rewrite {

inline constexpr const char* kEntry = "outspan_piece";
/// Volta. Before it, a thread that stopped could leave the rest of its block waiting at a barrier.
inline constexpr unsigned kOldestArchitecture = 70;

struct Input {
  enum class Kind : std::uint8_t {
    FirstBlock,  ///< Of the piece, along the axis `index`.
    GridSize,    ///< Of the launch, likewise.
    FirstTrip,
    EndTrip,
    SlicePointer,  ///< Where the argument's pointer would point on the device, by the slice `index`.
    /// The slice's Packing: where its origin would lie, its reciprocal and its gap.
    SliceOrigin,
    SliceReciprocal,
    SliceGap,
    ViewPointer,  ///< Like SlicePointer, for what device::Run::arrays maps of the parameter `index`.
    ViewBytes,    ///< Of the parameter `index`.
    /// The first thread that stops writes the number Serial to the eight bytes at Claim, which must not hold
    /// it yet, and then fills in the FaultRecord at Record.
    Serial,
    Claim,
    Record,
    /// Threads take room for a PrintRecord by adding its size to the eight bytes at LogCursor, which start at
    /// zero, and write it that far into the Log.
    LogCursor,
    Log,
  };
  Kind kind = Kind::FirstBlock;
  std::uint32_t index = 0;
  bool operator==(const Input&) const = default;
};

struct FaultRecord {
  static constexpr std::uint32_t kHappened = 1U << 31, kMisaligned = 1U << 30;

  std::uint32_t code = 0;  ///< Those flags, and the ValueId of the operation.
  Dim3 block{};
  std::uint64_t address = 0;
};

/// One call of printf. Parts follow it: the arguments if it takes any, the format unless it is a literal, and
/// the ptx::Print's strings. Each is four bytes of length and its own bytes, padded to a multiple of four.
struct PrintRecord {
  /// No record ends beyond this. The first that would leaves kFull for its size, so a log has that much more.
  static constexpr std::uint64_t kLogBytes = kMostPrintedBytes;
  static constexpr std::uint32_t kFull = ~0U;
  static constexpr std::uint32_t kUnreadable = ~0U;  ///< For a length.

  std::uint32_t bytes = 0;  ///< With its parts, and padded to a multiple of eight.
  std::uint32_t print = 0;
  std::uint64_t format = 0;
};

struct Rewritten {
  ptx::Version version;
  std::string text;  ///< All that follows the `.version` directive.
  std::vector<Input> inputs;
};

/// Holds what all variants of a kernel have in common.
class Rewriter {
public:
  /// For a GPU of this architecture, such as 75. Throws CompileError.
  Rewriter(const ptx::Image& image, unsigned architecture);

  /// The program that the analysis reads, whose ids variants and faults use.
  const ptx::Program& model() const { return model_; }

  /// Unless `threads` is 0, the assembler is told to leave registers for a block of that many.
  Rewritten rewrite(const ptx::Variant& variant, std::uint64_t threads = 0) const;

private:
  Rewriter(const ptx::Image& image, unsigned architecture, const ptx::Module& module);

  std::vector<bool> is_pointer_;
  ptx::Version version_;
  unsigned architecture_;
  std::string tuning_;
  ptx::Program model_, native_;
};

}  // namespace outspan::rewrite
