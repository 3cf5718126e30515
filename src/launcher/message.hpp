#pragma once
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace outspan::launcher {

/// What a launcher and the agent on a node tell each other.
struct Message {
  /// Kinds are letters on the line, which must stay the same for Hello and Gone in every version.
  enum class Kind : char {
    // To the agent, which takes one of Serve, Execute and Describe.
    Prepare = 'P',   ///< A folder to work in, then names and values of variables.
    Serve = 'S',     ///< A WorkerOrder.
    Execute = 'X',   ///< A command.
    Describe = 'D',  ///< The CPUs and bytes that Slurm grants, or zeroes.
    // From it.
    Hello = 'h',      ///< An Introduction.
    Listening = 'l',  ///< The worker's address.
    Output = 'o',     ///< Lines.
    Errors = 'e',     ///< Lines.
    Devices = 'd',    ///< CUDA_VISIBLE_DEVICES, SLURM_PROCID, devices and memory, as they are shown.
    Ended = 'z',      ///< The status of what it ran, and a clause that tells it.
    Gone = 'g',       ///< The agent has failed or is out of reach: a clause that tells why.
  };

  Kind kind;
  std::vector<std::string> fields;

  /// Both throw WorkerError if there is none.
  const std::string& field(std::size_t index) const;
  std::uint64_t number(std::size_t index) const;

  bool operator==(const Message&) const = default;
};

/// Lines of plain text that each name the node, and are so short that srun keeps them whole. So all nodes can
/// share one stream, also with whatever their login scripts print.
std::string encode(std::string_view node, const Message& message);

class Decoder {
public:
  struct Addressed {
    std::string node;
    Message message;
  };

  /// The message that this line completes, if any. Other text is skipped.
  std::optional<Addressed> take(std::string_view line);

private:
  std::map<std::string, std::string> unfinished_;
};

}  // namespace outspan::launcher
