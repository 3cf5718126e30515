#pragma once
#include <string>

namespace outspan::cli {

/// Runs a small job through every part: compiler, workers, device and UCX. Says what it did, or throws.
std::string run_trial();

}  // namespace outspan::cli
