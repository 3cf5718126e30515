#pragma once
#include <list>
#include <memory>
#include <mutex>

#include "plan/cutter.hpp"
#include "ptx/image.hpp"

namespace outspan {

/// Remembers how one kernel's recent launches were cut. Scalars that steer no address and no branch, such
/// as a time step, may differ between launches that share a cut. Safe to use from any thread.
class CutCache {
public:
  /// Both must outlive the cache.
  CutCache(const ptx::Program& program, const ptx::Image& image);

  /// Throws Interrupted.
  std::shared_ptr<const Cut> cut(const Launch& launch, const CutLimits& limits);

private:
  std::string key_of(const Launch& launch, const CutLimits& limits) const;

  const ptx::Program& program_;
  const ptx::Image& image_;
  std::vector<ByteRange> steering_;
  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<const Cut>> cuts_;
  std::size_t pieces_ = 0;
};

}  // namespace outspan
