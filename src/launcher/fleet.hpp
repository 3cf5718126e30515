#pragma once
#include <functional>

#include "launcher/link.hpp"
#include "launcher/signals.hpp"

namespace outspan::launcher {

/// The agents of all nodes, from the launcher's side. They end with this object.
class Fleet {
public:
  struct Report {
    std::size_t node;
    Message message;
  };

  /// An agent that has not said Hello within `start_time` is Gone.
  Fleet(std::vector<Link> links, const Signals& signals, std::chrono::seconds start_time);
  Fleet(const Fleet&) = delete;
  Fleet& operator=(const Fleet&) = delete;
  ~Fleet();

  std::size_t size() const { return nodes_.size(); }
  const cluster::Grant& grant(std::size_t node) const { return nodes_[node].grant; }
  const std::string& name(std::size_t node) const { return grant(node).node; }

  /// First tells the agent this process's folder, and the variables on which peers must agree.
  void order(std::size_t node, const Message& message);

  /// Waits for reports, for a signal, which it leaves to be taken, or for the deadline. A node's last report
  /// is Ended or Gone. Before Hello, the field of Gone is in whole sentences, with a cure.
  std::vector<Report> wait(Clock::time_point deadline = Clock::time_point::max());

  /// Gives each node its order as soon as it answers, and passes on the other reports until all have had
  /// their last. Throws Stopped, and WorkerError for another version.
  void visit(const std::function<Message(std::size_t node)>& order_for,
             const std::function<void(const Report&)>& hear);

private:
  enum class State : std::uint8_t { Starting, Running, Over };
  struct Node {
    cluster::Grant grant;
    std::size_t line;
    State state = State::Starting;
  };
  struct Line {
    Link link;
    std::map<std::string, std::size_t> nodes;
    Decoder decoder;
    /// What the carrier has said while agents were starting, which may tell why one does not.
    std::vector<std::string> held_complaints;
  };

  void read(Line& line);
  void accept(std::size_t node, Message message);
  void lose(std::size_t node, const std::string& reason);
  bool has(const Line& line, State state) const;
  std::vector<int> descriptors() const;
  bool await_carriers(Clock::duration time);

  const Signals& signals_;
  std::chrono::seconds start_time_;
  Clock::time_point start_deadline_;
  std::vector<Line> lines_;
  std::vector<Node> nodes_;
  std::vector<Report> reports_;
};

}  // namespace outspan::launcher
