#include "plan/chain.hpp"

namespace outspan {
namespace {

constexpr std::size_t kMostLinks = 32, kMostCalls = 512, kMostParameterBytes = 64 << 10;

bool conflict(const Effects& one, const Effects& other) {
  return std::ranges::any_of(one, [&](const auto& entry) {
    const auto& [array, own] = entry;
    const auto theirs = other.find(array);
    return theirs != other.end() &&
           (own.writes.overlaps(theirs->second.touched()) || own.reads.overlaps(theirs->second.writes));
  });
}

}  // namespace

std::size_t Chain::find(const CutPtr& cut) const {
  return static_cast<std::size_t>(std::ranges::find(links_, cut, &Link::cut) - links_.begin());
}

std::uint64_t Chain::widen_hulls(const Cut& cut) {
  for (const auto& slice : cut.shares.front().parts.front().footprint.slices) {
    const auto own = slice.shape.hull();
    auto& hull = hulls_.try_emplace(slice.array, own).first->second;
    hull = {std::min(hull.begin, own.begin), std::max(hull.end, own.end)};
  }
  std::uint64_t bytes = 0;
  for (const auto& [array, hull] : hulls_) bytes += slice_bytes(Strip::of(hull));
  return bytes;
}

void Chain::add_link(Link link, DeviceId device, std::uint64_t most_bytes) {
  if (std::exchange(device_, device) != device) clear();
  last_ = find(link.cut);
  if (last_ < links_.size()) return;
  if (links_.size() == kMostLinks || widen_hulls(*link.cut) > most_bytes) {
    clear();
    if (widen_hulls(*link.cut) > most_bytes) return clear();
  }
  last_ = links_.size();
  auto& added = links_.emplace_back(std::move(link));
  for (std::size_t i = 0; i < links_.size(); ++i) {
    if (conflict(*added.effects, *links_[i].effects))
      added.conflicts |= 1U << i, links_[i].conflicts |= 1U << last_;
  }
}

bool Chain::add_call(const LaunchRequest& request) {
  const auto index = find(request.cut);
  if (index == links_.size() || (links_[index].conflicts >> last_ & 1) == 0) return false;
  last_ = index;
  const auto& parameters = request.launch.parameters;
  calls_.order.push_back(static_cast<std::uint8_t>(index));
  calls_.parameters.insert(calls_.parameters.end(), parameters.begin(), parameters.end());
  calls_.nanoseconds += links_[index].nanoseconds;
  return true;
}

void Chain::expect(KernelId kernel, std::uint64_t nanoseconds) {
  for (auto& link : links_) {
    if (link.launch.kernel == kernel) link.nanoseconds = nanoseconds;
  }
}

bool Chain::is_full() const {
  return calls_.order.size() >= kMostCalls || calls_.parameters.size() >= kMostParameterBytes ||
         calls_.nanoseconds >= kBatchNanoseconds;
}

}  // namespace outspan
