#pragma once
#include <cstddef>

/// What the reader refuses, so that no text can take unbounded time, memory or stack. docs/api.md lists them.
namespace outspan::ptx {

inline constexpr std::size_t kLongestText = 64 << 20;
inline constexpr std::size_t kDeepestScope = 256;
inline constexpr std::size_t kMostModifiers = 32;
/// A function's. CUDA allows a kernel this many bytes of them.
inline constexpr std::size_t kMostParameters = 32764;
/// The variables whose initial values hold addresses, which are followed by recursion.
inline constexpr std::size_t kMostLinkedVariables = 4096;
/// Once calls are inlined.
inline constexpr std::size_t kMostInstructions = 4'000'000;
inline constexpr std::size_t kMostBlocks = 500'000;
inline constexpr std::size_t kDeepestLoop = 128;

}  // namespace outspan::ptx
