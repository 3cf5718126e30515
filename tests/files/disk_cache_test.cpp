#include "files/disk_cache.hpp"

#include <gmock/gmock.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <fstream>

#include "files/input_file.hpp"

namespace outspan {
namespace {

namespace fs = std::filesystem;
using ::testing::HasSubstr;
using ::testing::Optional;

constexpr std::uint64_t kBlock = 4096;

class DiskCacheTest : public ::testing::Test {
protected:
  void TearDown() override { fs::remove_all(folder); }

  std::vector<fs::path> entries() const {
    std::vector<fs::path> found;
    for (const auto& file : fs::directory_iterator(folder)) {
      if (file.path().string().find(".entry") != std::string::npos) found.push_back(file);
    }
    return found;
  }

  /// Stands for the passing of time.
  void age_entries() const {
    for (const auto& file : entries()) last_write_time(file, last_write_time(file) - std::chrono::hours(1));
  }

  const fs::path folder = ::testing::TempDir() + "outspan-cache-" + std::to_string(getpid());
  const DiskCache cache{folder, 16 * kBlock};
  const Fields value{"", std::string("a:\0b", 4), "3:"};
};

TEST_F(DiskCacheTest, KeysWithTheSameLettersDiffer) {
  cache.store({"ab", "c"}, value);
  EXPECT_THAT(cache.find({"ab", "c"}), Optional(value));
  for (const auto& key : {Fields{"a", "bc"}, Fields{"abc"}, Fields{"ab", "c", ""}})
    EXPECT_FALSE(cache.find(key));
}

TEST_F(DiskCacheTest, AnyDamageMakesAnEntryAbsent) {
  cache.store({"key"}, value);
  const auto path = entries().at(0);
  const auto good = read_text(path);
  for (std::size_t at = 0; at < good.size(); ++at) {
    auto flipped = good;
    flipped[at] ^= 1;
    for (const auto& bad : {flipped, good.substr(0, at), good + flipped[at]}) {
      std::ofstream(path) << bad;
      EXPECT_FALSE(cache.find({"key"})) << at;
    }
  }
  cache.store({"key"}, value);
  EXPECT_THAT(cache.find({"key"}), Optional(value));
}

TEST_F(DiskCacheTest, EntryUnderAnotherNameIsAbsent) {
  cache.store({"one"}, {"1"});
  const auto first = entries().at(0);
  cache.store({"two"}, {"2"});
  for (const auto& other : entries()) {
    if (other != first) rename(other, first);
  }
  EXPECT_FALSE(cache.find({"one"}));
}

TEST_F(DiskCacheTest, WhatOthersCanWriteIsNotTrusted) {
  cache.store({"key"}, value);
  for (const auto others : {fs::perms::group_write, fs::perms::others_write}) {
    for (const auto& path : {folder, entries().at(0)}) {
      permissions(path, others, fs::perm_options::add);
      EXPECT_FALSE(DiskCache(folder, 16 * kBlock).find({"key"})) << path;
      permissions(path, others, fs::perm_options::remove);
    }
  }
  EXPECT_TRUE(DiskCache(folder, 16 * kBlock).find({"key"}));
}

TEST_F(DiskCacheTest, EvictionSparesWhatIsUsedAndWhatIsNoEntry) {
  std::ofstream(folder / "notes") << "mine";
  for (int i = 0; i < 50; ++i) {
    cache.store({std::to_string(i)}, value);
    age_entries();
    ASSERT_TRUE(cache.find({"0"})) << i;
    ASSERT_LE(entries().size(), 16);
    if (i == 25) fs::remove(folder / ".outspan-tally");
  }
  EXPECT_FALSE(cache.find({"1"}));
  for (int i = 40; i < 50; ++i) EXPECT_TRUE(cache.find({std::to_string(i)})) << i;
  EXPECT_TRUE(exists(folder / "notes"));
  cache.store({"huge"}, {std::string(16 * kBlock, 'x')});
  EXPECT_TRUE(cache.find({"0"}));
}

TEST_F(DiskCacheTest, FolderThatCannotBeMadeTurnsItOff) {
  std::ofstream(folder / "file") << "";
  const DiskCache off(folder / "file/kernels", 16 * kBlock);
  off.store({"key"}, value);
  EXPECT_FALSE(off.find({"key"}));
  EXPECT_THAT(off.describe(), HasSubstr("cannot be made"));
}

TEST_F(DiskCacheTest, EntryWithoutRoomLeavesNothing) {
  rlimit old{};
  getrlimit(RLIMIT_FSIZE, &old);
  const rlimit small{kBlock, old.rlim_max};
  setrlimit(RLIMIT_FSIZE, &small);
  cache.store({"key"}, {std::string(2 * kBlock, 'x')});
  setrlimit(RLIMIT_FSIZE, &old);
  EXPECT_TRUE(entries().empty());
}

TEST_F(DiskCacheTest, ProcessesThatStoreAndEvictAtOnceReadOnlyWholeValues) {
  const auto value_of = [](int key) { return Fields{std::string(300 * key, static_cast<char>(key))}; };
  std::vector<pid_t> children;
  for (int child = 0; child < 4; ++child) {
    children.push_back(fork());
    if (children.back() != 0) continue;
    int hits = 0;
    for (int i = 0; i < 400; ++i) {
      const int key = i * (2 * child + 1) % 23;
      cache.store({std::to_string(key)}, value_of(key));
      const auto found = cache.find({std::to_string(key)});
      if (found && found != value_of(key)) _exit(1);
      hits += found ? 1 : 0;
    }
    _exit(hits > 0 ? 0 : 2);
  }
  for (const auto child : children) {
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
  }
  cache.store({"last"}, value);
  EXPECT_LE(entries().size(), 16);
}

}  // namespace
}  // namespace outspan
