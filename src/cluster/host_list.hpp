#pragma once
#include <string>
#include <string_view>
#include <vector>

namespace outspan::cluster {

inline constexpr std::size_t kMostHosts = 1 << 16;

/// The hosts of a list in the notation of Slurm and pdsh, such as "login,rack[1-2]n[01-04,07]", in order and
/// with repeats. A range's low end sets its width. Throws ArgumentError, before it expands anything.
std::vector<std::string> expand_host_list(std::string_view list);

}  // namespace outspan::cluster
