#include <fmt/format.h>

#include "base/text.hpp"
#include "cli/placement.hpp"
#include "launcher/fleet.hpp"

namespace outspan::cli {
namespace {

using namespace launcher;
using Row = std::vector<std::string>;

void print_table(const std::vector<Row>& rows) {
  std::vector<std::size_t> widths(rows.front().size());
  for (const auto& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  for (const auto& row : rows) {
    std::string line;
    for (std::size_t i = 0; i < row.size(); ++i) line += fmt::format("{:<{}}  ", row[i], widths[i]);
    fmt::print("{}\n", trimmed(line));
  }
}

/// A host that does not answer has no row.
std::vector<Row> ask_for_devices(const Nodes& nodes, const Placement& placement) {
  using Kind = Message::Kind;
  const Signals signals;
  Fleet fleet(nodes.link(placement), signals, std::chrono::seconds(placement.start_seconds));
  std::vector<Row> rows(fleet.size());
  const auto ask = [&](std::size_t node) {
    const auto& grant = fleet.grant(node);
    return Message{Kind::Describe, {std::to_string(grant.cpus), std::to_string(grant.memory_bytes)}};
  };
  fleet.visit(ask, [&](const Fleet::Report& report) {
    const auto& [node, message] = report;
    if (message.kind == Kind::Devices)
      rows[node] = {fleet.name(node), message.field(0), message.field(1), message.field(2), message.field(3)};
    if (message.kind == Kind::Gone || message.kind == Kind::Errors)
      fmt::print(stderr, "outspan: {} does not tell its devices: {}\n", fleet.name(node), message.field(0));
  });
  std::erase(rows, Row());
  return rows;
}

}  // namespace

int hosts(const Placement& placement, bool shows_devices) {
  auto nodes = Nodes::require(placement);
  if (!shows_devices) {
    for (const auto& grant : nodes.grants) fmt::print("{}\n", grant.node);
    return 0;
  }
  nodes.drop_repeats();
  auto rows = ask_for_devices(nodes, placement);
  const bool is_complete = rows.size() == nodes.grants.size();
  rows.insert(rows.begin(), {"host", "CUDA_VISIBLE_DEVICES", "SLURM_PROCID", "devices", "memory"});
  print_table(rows);
  return is_complete ? 0 : 1;
}

}  // namespace outspan::cli
