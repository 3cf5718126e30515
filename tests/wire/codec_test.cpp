#include "wire/codec.hpp"

#include <gmock/gmock.h>

#include "wire/messages.hpp"

namespace outspan::wire {
namespace {

template <class... Values>
Bytes bytes_of(const Values&... values) {
  return Encoder()(values...).take();
}

template <class T>
T read(const Bytes& bytes) {
  T value{};
  Decoder{bytes}(value).finish();
  return value;
}

TEST(Codec, NestedValuesSurvive) {
  using Value = std::tuple<std::vector<bool>, std::vector<std::optional<std::string>>, std::array<StepId, 2>,
                           std::variant<char, std::vector<std::int32_t>>>;
  const Value value{{true, false}, {"", std::nullopt, "text"}, {StepId{1}, StepId{2}}, std::vector{-1, 5}};
  EXPECT_EQ(read<Value>(bytes_of(value)), value);
}

TEST(Codec, ClaimedLengthIsNotAllocated) {
  // The last one is 0 bytes of eight-byte numbers, modulo 2^64.
  for (const std::uint64_t length : {2UL, 1UL << 46, 1UL << 61}) {
    const auto bytes = bytes_of(length, 'x');
    EXPECT_THROW(read<std::string>(bytes), DamagedMessage);
    EXPECT_THROW(read<std::vector<std::uint64_t>>(bytes), DamagedMessage);
    EXPECT_THROW(read<std::vector<std::string>>(bytes), DamagedMessage);
    EXPECT_THROW(read<std::vector<bool>>(bytes), DamagedMessage);
  }
}

TEST(Codec, UnknownChoicesAreRefused) {
  EXPECT_THROW(read<bool>({2}), DamagedMessage);
  EXPECT_THROW(read<std::optional<char>>({2, 0}), DamagedMessage);
  EXPECT_THROW((read<std::variant<char, bool>>({2})), DamagedMessage);
  for (const auto kind : {ErrorKind{}, successor(ErrorKind::Internal)})
    EXPECT_THROW(decode<Report>(encode(Report{.failure = Failure{kind}})), DamagedMessage);
  EXPECT_THROW(decode<Hello>(encode(Hello{{.device = successor(DeviceKind::Cuda)}})), DamagedMessage);
  const Step combine{.action = step::Combine{.operation = successor(ptx::AtomicOp::BfloatMax)}};
  EXPECT_THROW(decode<Order>(encode(Order{combine})), DamagedMessage);
}

TEST(Codec, BytesAfterTheEndAreRefused) {
  auto bytes = encode(Report{});
  EXPECT_NO_THROW(decode<Report>(bytes));
  bytes.push_back(0);
  EXPECT_THROW(decode<Report>(bytes), DamagedMessage);
}

}  // namespace
}  // namespace outspan::wire
