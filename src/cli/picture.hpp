#pragma once
#include <string>
#include <vector>

namespace outspan::cli {

/// Writes square plates of temperatures from 0 to 1 side by side, as a PNG file.
void write_heat_picture(const std::string& path, const std::vector<const std::vector<float>*>& plates,
                        int side);

}  // namespace outspan::cli
