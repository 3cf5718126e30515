#include "ptx/limits.hpp"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "base/error.hpp"
#include "ptx/program.hpp"

namespace outspan::ptx {
namespace {

using ::testing::HasSubstr;

/// `pattern` for each number below `count`; {0} is the number and {1} the next.
std::string repeated(std::size_t count, std::string_view pattern) {
  std::string text;
  for (std::size_t i = 0; i < count; ++i) text += fmt::format(fmt::runtime(pattern), i, i + 1);
  return text;
}

std::string kernel(const std::string& body, const std::string& parameters = "") {
  return ".entry k(" + parameters + ") { .reg .pred p; setp.eq.u32 p, %tid.x, 0; " + body + " }";
}

Program read(const std::string& text) { return build_program(parse(text), "k", {}); }

std::string refusal_of(const std::string& text) {
  try {
    read(text);
    return "none";
  } catch (const CompileError& error) {
    return error.what();
  }
}

std::string nested_scopes(std::size_t depth) {
  return kernel(std::string(depth, '{') + std::string(depth, '}'));
}

std::string nested_loops(std::size_t depth) {
  auto body = repeated(depth, "L{0}: membar.gl; ");
  for (auto i = depth; i-- > 0;) body += fmt::format("@p bra L{}; membar.gl; ", i);
  return kernel(body);
}

TEST(PtxLimits, NestingIsReadUpToItsLimitAndNoFurther) {
  EXPECT_EQ(refusal_of(nested_scopes(kDeepestScope)), "none");
  EXPECT_THAT(refusal_of(nested_scopes(kDeepestScope + 1)), HasSubstr("nested more than 256"));
  EXPECT_EQ(read(nested_loops(kDeepestLoop)).loops.size(), kDeepestLoop);
  EXPECT_THAT(refusal_of(nested_loops(kDeepestLoop + 1)), HasSubstr("loops more than 128"));
  EXPECT_THAT(refusal_of(kernel("mov.b32 p, " + std::string(100'000, '{'))), HasSubstr("nested too deeply"));
}

TEST(PtxLimits, WhatIsTooLargeIsRefused) {
  EXPECT_THAT(refusal_of(std::string(kLongestText + 1, ' ')), HasSubstr("limit is 64 MiB"));
  EXPECT_THAT(refusal_of(kernel("ret" + repeated(10'000, ".a") + ";")), HasSubstr("too many modifiers"));
  EXPECT_EQ(refusal_of(kernel("", ".param .b8 a[32764]")), "none");
  for (const auto* parameters :
       {".param .b8 a[32765]", ".param .b8 a[4294967296]", ".param .b8 a, .param .align 65536 .b8 b"})
    EXPECT_THAT(refusal_of(kernel("", parameters)), HasSubstr("more than 32764 bytes"));
  EXPECT_THAT(refusal_of(".global .b64 a[4294967296][4294967296];"), HasSubstr("too large"));
  EXPECT_THAT(refusal_of(".global .align 12 .b8 a;"), HasSubstr("power of two"));
}

TEST(PtxLimits, RegisterFamilyCostsOnlyWhatIsUsed) {
  EXPECT_EQ(refusal_of(kernel(".reg .b32 r<4000000000>; mov.b32 r3999999999, 1;")), "none");
}

TEST(PtxLimits, CallsThatDoubleAtEachLevelDoNotRunAway) {
  const auto calls = repeated(60, ".func f{0}() {{ call f{1}; call f{1}; }} ") + kernel("call f0;");
  for (const std::size_t moves : {0, 2000}) {
    const auto last = ".func f60() { .reg .b32 r; " + repeated(moves, "mov.b32 r, r; ") + "}";
    EXPECT_LT(read(calls + last).blocks.size(), 10000U);
  }
}

TEST(PtxLimits, ChainOfAddressesCannotExhaustTheStack) {
  const auto chain = [](std::size_t length) {
    return repeated(length, ".global .u64 v{0} = v{1}; ") + fmt::format(".global .u64 v{}; ", length) +
           kernel(".reg .b64 d; ld.global.u64 d, [v0];");
  };
  EXPECT_EQ(refusal_of(chain(kMostLinkedVariables)), "none");
  EXPECT_THAT(refusal_of(chain(kMostLinkedVariables + 1)), HasSubstr("more than 4096 variables"));
}

TEST(PtxLimits, EachOfManyCyclesWithTwoEntriesBecomesOneLoop) {
  constexpr std::size_t kCycles = 2000;
  const auto cycles =
      repeated(kCycles, "@p bra B{0}; A{0}: membar.gl; B{0}: membar.gl; @p bra A{0}; membar.gl; ");
  EXPECT_EQ(read(kernel(cycles)).loops.size(), kCycles);
}

}  // namespace
}  // namespace outspan::ptx
