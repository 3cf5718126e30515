// What every transport must do.
#include <gmock/gmock.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <random>

#include "support/random_kernel.hpp"
#include "support/transfers.hpp"
#include "window/neighbour.hpp"
#include "window/pipeline.hpp"
#include "window/sealed_transport.hpp"
#include "window/shared_memory.hpp"
#include "window/small_puts.hpp"

namespace outspan::window {
namespace {

using namespace std::chrono_literals;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;
using Direction = Transfer::Direction;

constexpr WorkerId kOrigin{0}, kTarget{1};
constexpr std::uint64_t kBytes = Pipeline::kShortcutBytes + (1 << 20);

/// Only `UcxForbidden` may not read other processes' memory. `UcxRma` takes the way of InfiniBand.
enum class Kind : std::uint8_t { UcxShared, UcxForbidden, UcxRma, UcxTcp, Sealed };

void PrintTo(Kind kind, std::ostream* stream) {
  *stream << std::array{"UcxShared", "UcxForbidden", "UcxRma", "UcxTcp", "Sealed"}[raw(kind)];
}

/// For this thread and those that it starts, as a container's rules may.
void forbid_reading_other_processes() {
  std::array<sock_filter, 4> rules{{BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                                    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_readv, 0, 1),
                                    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
                                    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)}};
  const sock_fprog program{rules.size(), rules.data()};
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program);
}

std::unique_ptr<Transport> open(Kind kind, const Membership& membership) {
  if (kind == Kind::Sealed) return open_sealed(membership);
  if (kind == Kind::UcxTcp) setenv("UCX_TLS", "tcp", 1);
  const auto open_here = [&] {
    if (kind == Kind::UcxForbidden) forbid_reading_other_processes();
    return open_ucx(kind == Kind::UcxTcp ? Interface("lo") : std::nullopt,
                    kind == Kind::UcxRma ? Shortcut::Rma : Shortcut::Best);
  };
  auto transport = std::async(std::launch::async, open_here).get();
  if (kind == Kind::UcxTcp) unsetenv("UCX_TLS");
  return transport;
}

Bytes noise(std::uint64_t seed) {
  Bytes bytes(kBytes);
  auto* words = reinterpret_cast<std::uint64_t*>(bytes.data());
  for (std::uint64_t i = 0; i < kBytes / sizeof seed; ++i) words[i] = seed = 6364136223846793005 * seed + 1;
  return bytes;
}

class Transports : public ::testing::TestWithParam<Kind> {
protected:
  Transports() {
    const auto key = wire::random_key();
    origin = open(GetParam(), {key, kOrigin});
    target = open(GetParam(), {key, kTarget});
    expose(memory_of(remote));
  }

  void expose(std::span<std::byte> memory) {
    window = target->expose(memory);
    there = {kTarget, "the target", window->key()};
  }
  /// Shows a sanitizer that the target's accesses are in order with the test's. It cannot see into UCX.
  void meet_target() { const Freeze met(*target); }
  Transfer transfer(Direction direction, const Layout& in_window, const Layout& in_local) {
    return {direction, there, in_window, memory_of(local), in_local};
  }
  /// Returns the failure's message.
  std::string move(Transfer transfer) {
    meet_target();
    auto message = message_of(start(*origin, std::move(transfer)));
    meet_target();
    return message;
  }
  std::string move(Direction direction, const Layout& layout) {
    return move(transfer(direction, layout, layout));
  }

  const Bytes first_local = noise(1), first_remote = noise(2);
  Bytes local = first_local, remote = first_remote;
  std::unique_ptr<Transport> origin, target;
  std::unique_ptr<Window> window;
  RemoteWindow there;
};

/// A layout, and its runs as the model knows them.
struct Shape {
  Layout layout;
  std::vector<ByteRange> runs;
};

class Dice {
public:
  explicit Dice(std::uint64_t seed) : engine_(seed) {}

  std::uint64_t below(std::uint64_t limit) { return engine_() % limit; }
  /// From 1 to `most`, with all magnitudes alike.
  std::uint64_t size(std::uint64_t most) {
    return 1 + below(1 + ((most - 1) >> below(std::bit_width(most))));
  }

  /// Exactly `bytes`, which take up to a quarter of `room`, in ranges and boxes in any order.
  Shape shape(std::uint64_t bytes, ByteRange room) {
    std::vector<Shape> parts;
    for (auto at = room.begin + below(room.size() / 8); bytes > 0;) {
      const auto most = parts.size() == 20 || below(3) == 0 ? bytes : size(bytes);
      const auto width = parts.size() == 20 || below(3) == 0 ? most : size(most);
      const auto rows = std::min<std::uint64_t>(most / width, 3000),
                 planes = std::min(most / width / rows, size(3));
      const auto pitch = width + below(width + 1), stride = rows * pitch + below(width + 1);
      auto& part =
          parts.emplace_back(Shape{Layout::box({at, at + width}, {{rows, pitch}, {planes, stride}})});
      for (std::uint64_t i = 0; i < rows * planes; ++i) {
        const auto begin = at + i / rows * stride + i % rows * pitch;
        part.runs.push_back({begin, begin + width});
      }
      at = part.runs.back().end + below(3);
      bytes -= width * rows * planes;
    }
    std::ranges::shuffle(parts, engine_);
    Shape whole;
    for (const auto& part : parts) {
      for (const auto& strip : part.layout.strips()) whole.layout.add(strip);
      whole.runs.insert(whole.runs.end(), part.runs.begin(), part.runs.end());
    }
    if (below(4) == 0) whole.layout = Layout::of(whole.runs);
    return whole;
  }

private:
  std::mt19937_64 engine_;
};

void copy_in_model(const Bytes& from, const Shape& source, Bytes& to, const Shape& destination) {
  Bytes packed(source.layout.bytes());
  auto* at = packed.data();
  for (const auto run : source.runs)
    std::memcpy(std::exchange(at, at + run.size()), &from[run.begin], run.size());
  at = packed.data();
  for (const auto run : destination.runs)
    std::memcpy(&to[run.begin], std::exchange(at, at + run.size()), run.size());
}

TEST_P(Transports, AgreeWithPlainByteArrays) {
  constexpr std::uint64_t kLanes = 2,
                          kLaneBytes = kBytes / kLanes;  // Transfers in different lanes overlap in time.
  auto local_model = local, remote_model = remote;
  for (std::uint64_t seed = 0; seed < testing::seed_count(12); ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    std::array<std::optional<Request>, kLanes> under_way;
    meet_target();
    for (int step = 0; step < 16; ++step) {
      const auto lane = dice.below(kLanes);
      const ByteRange room{lane * kLaneBytes, (lane + 1) * kLaneBytes};
      if (under_way[lane]) under_way[lane]->wait();
      // They fall where the next transfer begins, and on each other.
      for (auto puts = dice.size(200) - 1; puts > 0; --puts) {
        const auto bytes = dice.size(2 * SmallPuts::kMostBytes), from = dice.below(kBytes - bytes),
                   to = room.begin + dice.below(room.size() / 8);
        origin->put(there, to, std::as_bytes(std::span(first_local)).subspan(from, bytes));
        std::memcpy(&remote_model[to], &first_local[from], bytes);
      }
      const auto bytes = dice.below(2) == 0 ? dice.size(kLaneBytes / 4) : dice.below(kLaneBytes / 4);
      const auto in_window = dice.shape(bytes, room), in_local = dice.shape(bytes, room);
      const auto direction = dice.below(2) == 0 ? Direction::Get : Direction::Put;
      under_way[lane] = origin->start(transfer(direction, in_window.layout, in_local.layout));
      direction == Direction::Get ? copy_in_model(remote_model, in_window, local_model, in_local)
                                  : copy_in_model(local_model, in_local, remote_model, in_window);
    }
    origin->flush(kTarget);
    meet_target();
    for (const auto& request : under_way) ASSERT_TRUE(!request || request->has_ended());
    ASSERT_TRUE(local == local_model);
    ASSERT_TRUE(remote == remote_model);
  }
}

TEST_P(Transports, MoveEveryPairingOfMisalignmentsAroundEachThreshold) {
  constexpr std::uint64_t kMargin = 64;
  std::uint64_t turn = 0;
  const auto there_and_back = [&](std::uint64_t bytes, std::uint64_t from, std::uint64_t to) {
    const auto span = bytes + 2 * kMargin;
    const auto sent = std::as_bytes(std::span(first_local)).subspan(++turn % 1000 * kMargin + from, bytes);
    meet_target();
    origin->put(there, kMargin + to, sent);
    origin->get(there, kMargin + to, memory_of(local).subspan(kMargin + from, bytes));
    meet_target();
    // It restores the bytes that should have changed, and so finds those that should not have.
    const auto holds = [&](Bytes& memory, const Bytes& first, std::uint64_t at) {
      const bool has_arrived = std::memcmp(&memory[at], sent.data(), bytes) == 0;
      std::memcpy(&memory[at], &first[at], bytes);
      return has_arrived && std::memcmp(memory.data(), first.data(), span) == 0;
    };
    return holds(remote, first_remote, kMargin + to) && holds(local, first_local, kMargin + from);
  };
  for (const auto threshold : {std::uint64_t{8}, SmallPuts::kMostBytes, kLongRunBytes,
                               kMessageBytes - sizeof(Place), Pipeline::kShortcutBytes}) {
    const bool is_longest = threshold == Pipeline::kShortcutBytes;
    if (is_longest && GetParam() != Kind::UcxShared && GetParam() != Kind::UcxRma) continue;
    for (std::uint64_t pairing = 0; pairing < 64; ++pairing) {
      for (std::uint64_t bytes = threshold - 1; bytes <= threshold + 1; ++bytes) {
        if (is_longest && (bytes + pairing) % 3 != 0) continue;  // The sizes take turns, to save time.
        ASSERT_TRUE(there_and_back(bytes, pairing / 8, pairing % 8))
            << bytes << " bytes, pairing " << pairing;
      }
    }
  }
}

/// Over 4 GiB that take little memory: the same pages again and again, and others for the last stretch.
class Mirrors {
public:
  static constexpr std::uint64_t kPeriod = 2 << 20, kSize = (std::uint64_t{4} << 30) + kPeriod;

  explicit Mirrors(const Bytes& contents) {
    const auto file = SharedMemory::create();
    const auto both = file.map(0, 2 * kPeriod);
    both.prepare({0, both.size()});
    std::memcpy(both.data(), contents.data(), both.size());
    for (std::uint64_t at = 0; at < kSize; at += kPeriod) {
      EXPECT_NE(mmap(pages_.data() + at, kPeriod, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED,
                     file.descriptor(), at + kPeriod < kSize ? 0 : kPeriod),
                MAP_FAILED);
    }
  }
  std::span<std::byte> memory() const { return {pages_.data(), kSize}; }
  /// All of its distinct bytes.
  std::span<std::byte> end() const { return memory().last(2 * kPeriod); }

private:
  Pages pages_ = Pages::anonymous(kSize);
};

TEST_P(Transports, MoveMoreThanFourGibibytes) {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
  GTEST_SKIP() << "A sanitizer would take too long.";
#endif
  const Mirrors here(first_local), far(first_remote);
  expose(far.memory());
  constexpr std::uint64_t kShift = 2;
  const ByteRange in_local{1, Mirrors::kSize - kShift}, in_window{1 + kShift, Mirrors::kSize};
  // The bytes about the seams come from both sides of them.
  const auto is_alike = [&] {
    for (const auto at : {kShift, Mirrors::kPeriod}) {
      if (std::memcmp(&here.end()[at], &far.end()[at + kShift], Mirrors::kPeriod - 3 * kShift) != 0)
        return false;
    }
    return true;
  };
  EXPECT_EQ(move({Direction::Get, there, in_window, here.memory(), in_local}), "");
  EXPECT_TRUE(is_alike());
  // All transports cut both directions alike, and the slow ones would take seconds more.
  const auto skipped =
      GetParam() == Kind::UcxShared || GetParam() == Kind::UcxTcp ? 0 : Mirrors::kSize - 4 * Mirrors::kPeriod;
  std::memcpy(here.end().data(), first_local.data(), here.end().size());
  EXPECT_EQ(move({Direction::Put, there, ByteRange{in_window.begin + skipped, in_window.end}, here.memory(),
                  ByteRange{in_local.begin + skipped, in_local.end}}),
            "");
  EXPECT_TRUE(is_alike());
  window.reset();
}

TEST_P(Transports, MoveNothingOfWhatReachesOutside) {
  const auto astray = Layout::of(std::vector<ByteRange>{{0, kBytes - 2}, {kBytes - 1, kBytes + 1}});
  const Layout whole(ByteRange{0, kBytes});
  for (const auto direction : {Direction::Get, Direction::Put}) {
    EXPECT_THAT(move(transfer(direction, astray, whole)), HasSubstr("outside its window"));
    EXPECT_THAT(move(transfer(direction, whole, astray)), HasSubstr("outside its local memory"));
    EXPECT_THAT(move(transfer(direction, whole, ByteRange{0, 1})), HasSubstr("differ in size"));
    EXPECT_EQ(move(direction, {}), "");
  }
  for (const auto offset : {kBytes - 1, kUnlimited}) {
    EXPECT_THROW(origin->put(there, offset, memory_of(local).first(2)), Error);
    EXPECT_THROW(origin->get(there, offset, memory_of(local).first(2)), Error);
  }
  origin->flush(kTarget);
  EXPECT_TRUE(local == first_local && remote == first_remote);
}

TEST_P(Transports, ServeNoMoreThanTheWindowWhateverAKeySays) {
  expose(memory_of(remote).first(10));
  std::memcpy(&there.key[offsetof(WindowKey, bytes)], &kBytes, sizeof kBytes);
  for (const auto direction : {Direction::Get, Direction::Put}) {
    for (const auto end : {std::uint64_t{11}, kBytes})
      EXPECT_THAT(move(direction, ByteRange{0, end}), HasSubstr("outside its window"));
  }
  EXPECT_TRUE(local == first_local && remote == first_remote);
  EXPECT_EQ(move(Direction::Get, ByteRange{0, 10}), "");
}

TEST_P(Transports, OpenNothingWithTheKeyOfAClosedWindow) {
  ASSERT_EQ(move(Direction::Get, ByteRange{0, kBytes}), "");
  local = first_local;
  window.reset();
  window = target->expose(memory_of(remote));
  for (const auto direction : {Direction::Get, Direction::Put}) {
    for (const auto end : {std::uint64_t{1}, kBytes})
      EXPECT_THAT(move(direction, ByteRange{0, end}), HasSubstr("closed that window"));
  }
  origin->put(there, 0, memory_of(local).first(8));
  EXPECT_THAT([&] { origin->flush(kTarget); }, ThrowsMessage<Error>(HasSubstr("closed that window")));
  origin->flush(kTarget);
  EXPECT_TRUE(local == first_local && remote == first_remote);
}

TEST_P(Transports, ReachManyWindowsAtOnce) {
  constexpr std::uint64_t kWindows = 300, kStep = 8;
  std::vector<std::unique_ptr<Window>> windows;
  for (std::uint64_t at = 0; at < kWindows * kStep; at += kStep) {
    windows.push_back(target->expose(memory_of(remote).subspan(at, kBytes / 2)));
    const RemoteWindow own{kTarget, "the target", windows.back()->key()};
    origin->put(own, 0, memory_of(local).subspan(at, kStep));
    if (at % (8 * kStep) == 0) continue;
    origin->get(own, kBytes / 4, memory_of(local).last(kLongRunBytes));
    ASSERT_EQ(std::memcmp(&local[kBytes - kLongRunBytes], &first_remote[at + kBytes / 4], kLongRunBytes), 0);
  }
  origin->flush(kTarget);
  meet_target();
  EXPECT_EQ(std::memcmp(remote.data(), local.data(), kWindows * kStep), 0);
}

TEST_P(Transports, OutlastAPeerThatTakesNothingForAWhile) {
  ASSERT_EQ(move(Direction::Get, ByteRange{0, 1}), "");
  constexpr std::uint64_t kEach = kBytes / 1024;
  std::optional<Freeze> frozen(*target);
  std::vector<Request> puts;
  for (std::uint64_t at = 0; at < kBytes; at += kEach)
    puts.push_back(
        origin->start(transfer(Direction::Put, ByteRange{at, at + kEach}, ByteRange{at, at + kEach})));
  std::this_thread::sleep_for(20ms);
  EXPECT_FALSE(puts.front().has_ended());
  frozen.reset();
  for (const auto& put : puts) put.wait();
  meet_target();
  EXPECT_TRUE(remote == local);
}

TEST_P(Transports, FailAllRequestsToALostPeer) {
  ASSERT_EQ(move(Direction::Get, ByteRange{0, 1}), "");
  local = first_local;
  std::optional<Freeze> frozen(*target);
  std::vector<Outcome> gets(40);
  for (auto& get : gets)
    get = start(*origin, transfer(Direction::Get, ByteRange{0, kBytes}, ByteRange{0, kBytes}));
  origin->lose(kTarget);
  for (auto& get : gets) EXPECT_THAT(message_of(std::move(get)), HasSubstr("the target"));
  frozen.reset();
  EXPECT_THAT(move(Direction::Get, ByteRange{0, 1}), HasSubstr("the target"));
  for (int count = 0; count < 1000; ++count)
    origin->put(there, 0, memory_of(local).first(SmallPuts::kMostBytes));
  EXPECT_THAT([&] { origin->flush(kTarget); }, ThrowsMessage<Error>(HasSubstr("the target")));
  origin->renew();
  EXPECT_THAT(move(Direction::Get, ByteRange{0, 1}), HasSubstr("the target"));
  EXPECT_TRUE(local == first_local);
}

TEST_P(Transports, FailAStalledTransferOfWhichNothingLandsLater) {
  ASSERT_EQ(move(Direction::Put, ByteRange{0, 1}), "");
  std::optional<Freeze> frozen(*target);
  auto get = transfer(Direction::Get, ByteRange{0, kBytes}, ByteRange{0, kBytes});
  get.window.patience = 100ms;
  const auto failure = start(*origin, get).get().value_or(Failure{});
  EXPECT_EQ(failure.kind, ErrorKind::Worker);
  EXPECT_THAT(failure.message, HasSubstr("the target failed: nothing has moved for 0.1 s"));
  frozen.reset();
  std::this_thread::sleep_for(50ms);
  EXPECT_TRUE(local == first_local);
}

TEST_P(Transports, WorkAfterBeingRenewed) {
  ASSERT_EQ(move(Direction::Get, ByteRange{0, 1}), "");
  window.reset();
  for (const auto& transport : {origin.get(), target.get()}) transport->lose(WorkerId{2}), transport->renew();
  expose(memory_of(remote));
  ASSERT_EQ(move(Direction::Put, ByteRange{0, kBytes}), "");
  EXPECT_TRUE(remote == local);
}

INSTANTIATE_TEST_SUITE_P(Window, Transports,
                         ::testing::Values(Kind::UcxShared, Kind::UcxForbidden, Kind::UcxRma, Kind::UcxTcp,
                                           Kind::Sealed),
                         ::testing::PrintToStringParamName());

TEST(Neighbour, IsNotMistakenForAProcessWithoutItsStamp) {
  std::uint64_t stamp = 5;
  const auto self = Neighbour::self(stamp);
  if (!self.is_readable()) GTEST_SKIP() << "This system forbids reading processes.";
  std::array<std::byte, 8> into{};
  EXPECT_FALSE(self.read(0, into));
  stamp = 6;
  EXPECT_FALSE(self.read(self.stamp_address, into));
}

}  // namespace
}  // namespace outspan::window
