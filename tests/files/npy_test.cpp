#include "files/npy.hpp"

#include <gtest/gtest.h>
#include <unistd.h>

#include <fstream>
#include <random>

#include "base/error.hpp"

namespace outspan {
namespace {

FileLayout layout_of(const std::string& contents) {
  const auto path = ::testing::TempDir() + "outspan-test-" + std::to_string(getpid());
  std::ofstream(path) << contents;
  const InputFile file(path);
  std::filesystem::remove(path);
  return npy_layout(file);
}

TEST(Dtype, StructHasTheSizeOfItsFields) {
  EXPECT_EQ(Dtype::parse("[('a', '<f4'), ('', '|V4'), ('b', [('c', '<i8')], (2, 3))]").bytes, 56);
  EXPECT_EQ(Dtype::parse("float"), Dtype::parse("float32"));
  for (const auto* text : {"", "<", "f3", ">f4", "|O", "<U3", "[", "[]", "[()]", "[('a', '|O')]", "V0"})
    EXPECT_THROW(Dtype::parse(text), ArgumentError) << text;
}

TEST(Npy, DamagedHeaderIsRefusedOrStaysInsideTheFile) {
  const auto dtype = Dtype::parse("[('x', '<f4'), ('y', '<i2', (2,))]");
  const auto good = npy_header(dtype, {3, 2}) + std::string(48, 'x');
  EXPECT_EQ(layout_of(good).shape, (Shape{3, 2}));
  EXPECT_EQ(layout_of(good).offset % 64, 0);

  std::mt19937 random(1);
  constexpr std::string_view kDamage = "()[]{}',:9- \xff";
  int refused = 0;
  for (int i = 0; i < 150; ++i) {
    auto bad = good;
    bad[random() % 100] = kDamage[random() % kDamage.size()];
    try {
      const auto layout = layout_of(bad);
      EXPECT_LE(layout.offset + bytes_of(layout.type.dtype, layout.shape), bad.size());
    } catch (const ArgumentError&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 75);
}

}  // namespace
}  // namespace outspan
