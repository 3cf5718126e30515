#pragma once
#include "compile/nvrtc.hpp"
#include "files/disk_cache.hpp"

namespace outspan {

/// What a compilation may find on disk: the files that it may include, and the places where it may look for
/// one in vain. NVRTC does not tell, so they are found from the text, whatever the conditions and the order
/// of the folders.
class Includes {
public:
  /// Nothing if that cannot be told, or if the result also depends on the time or on an unknown option.
  /// `toolkit` has the folders of CUDA's headers, which are known by their stamps; other files are by their
  /// contents.
  static std::optional<Includes> of(const Source& source, const std::vector<std::string>& expressions,
                                    const std::vector<std::string>& toolkit);
  explicit Includes(Fields findings) : findings_(std::move(findings)) {}

  /// Whether all is on disk as it was, seen from the working folder of now.
  bool are_unchanged() const;
  const Fields& findings() const { return findings_; }

private:
  Fields findings_;  ///< A path and its state, in turn.
};

}  // namespace outspan
