#include "device/cpu/chain_run.hpp"

namespace outspan::cpu {

PieceRun* ChainRun::next_run() {
  const auto link = chain_.order[call_];
  const auto* own = std::exchange(parameters_, parameters_ + chain_.links[link].launch.parameters.size());
  try {
    if (!runs_[link])
      runs_[link] = std::make_unique<PieceRun>(kernels_[link], chain_.links[link], threads_.size());
  } catch (...) {
    end_call(current_failure());
    return nullptr;
  }
  runs_[link]->restart(own);
  return runs_[link].get();
}

void ChainRun::end_call(std::optional<Failure> failure) {
  if (failure) failures_.emplace_back(call_, std::move(*failure));
  ++call_;
}

void ChainRun::proceed() {
  while (call_ < chain_.order.size()) {
    auto* run = next_run();
    if (run == nullptr) continue;
    if (!run->is_brief()) {
      return threads_.submit(
          run->chunks(), [run](std::uint64_t chunk) { run->run_chunk(chunk); },
          [self = shared_from_this(), run] { self->end_call(run->finish()), self->proceed(); });
    }
    for (std::uint64_t chunk = 0; chunk < run->chunks(); ++chunk) run->run_chunk(chunk);
    end_call(run->finish());
  }
  completion_(std::move(failures_));
}

}  // namespace outspan::cpu
