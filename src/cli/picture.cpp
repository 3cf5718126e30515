#include "cli/picture.hpp"

#include <fmt/format.h>
#include <png.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>

namespace outspan::cli {
namespace {

constexpr std::size_t kPanel = 512, kGap = 8;

/// From night blue through red and yellow to white.
std::array<std::uint8_t, 3> colour_of(float temperature) {
  constexpr std::array<std::array<float, 3>, 5> kStops{
      {{8, 8, 40}, {100, 20, 110}, {220, 60, 50}, {250, 190, 40}, {255, 255, 230}}};
  const float position = std::sqrt(std::clamp(temperature, 0.0F, 1.0F)) * (kStops.size() - 1);
  const auto below = std::min(static_cast<std::size_t>(position), kStops.size() - 2);
  std::array<std::uint8_t, 3> colour{};
  for (std::size_t i = 0; i < 3; ++i)
    colour[i] = static_cast<std::uint8_t>(
        std::lerp(kStops[below][i], kStops[below + 1][i], position - static_cast<float>(below)));
  return colour;
}

}  // namespace

void write_heat_picture(const std::string& path, const std::vector<const std::vector<float>*>& plates,
                        int side) {
  const auto width = plates.size() * (kPanel + kGap) - kGap, cells = static_cast<std::size_t>(side);
  std::vector<std::array<std::uint8_t, 3>> pixels(width * kPanel, {255, 255, 255});
  for (std::size_t panel = 0; panel < plates.size(); ++panel) {
    for (std::size_t y = 0; y < kPanel; ++y) {
      for (std::size_t x = 0; x < kPanel; ++x) {
        pixels[y * width + panel * (kPanel + kGap) + x] =
            colour_of((*plates[panel])[y * cells / kPanel * cells + x * cells / kPanel]);
      }
    }
  }
  png_image image{.version = PNG_IMAGE_VERSION,
                  .width = static_cast<png_uint_32>(width),
                  .height = kPanel,
                  .format = PNG_FORMAT_RGB};
  if (png_image_write_to_file(&image, path.c_str(), 0, pixels.data(), 0, nullptr) == 0)
    throw std::runtime_error(
        fmt::format("Cannot write {}: {}. Give another path with --picture.", path, image.message));
}

}  // namespace outspan::cli
