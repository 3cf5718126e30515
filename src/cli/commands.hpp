#pragma once
#include <cstdint>
#include <map>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

/// The commands of the `outspan` program. Each returns its exit status, or throws.
namespace outspan::cli {

/// Options of `connect`, by their names there.
using Settings = std::map<std::string, std::string>;

/// Leads to exit status 2.
struct UsageError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct ExplainRequest {
  std::string file, kernel, grid, block;
  std::int64_t shared_bytes = 0;
  std::vector<std::string> arguments;
};

struct DemoRequest {
  int side = 2048, steps = 400;
  std::string picture = "outspan-demo.png";
};

struct ReportRequest {
  std::string trace;
  std::string output;  ///< If empty, the trace's path with the extension .html.
};

/// Where `run`, `each` and `hosts` go.
struct Placement {
  std::optional<std::string> hosts;  ///< A host list. Without one, they go to the Slurm job's nodes.
  std::string ssh = "ssh";
  int start_seconds = 60;
};

struct RunRequest {
  Placement placement;
  unsigned local_workers = 0;
  std::string interface;
  std::vector<std::string> command;
};

struct ServeRequest {
  std::string address;
  bool ends_with_input = false, ends_with_context = false;
};

int run(const RunRequest& request, const Settings& settings);
int each(const Placement& placement, const std::vector<std::string>& command);
int hosts(const Placement& placement, bool shows_devices);
/// What those three start on each node.
int act_as_agent(const std::string& node);

int demo(const DemoRequest& request);
int doctor();
int explain(const ExplainRequest& request, const Settings& settings);
int report(const ReportRequest& request);
/// `arguments` are those of the program.
int serve(const ServeRequest& request, const Settings& settings, char* const* arguments);
int serve_parent();

/// The commands that run a script for GrOUT or GrCUDA.
std::vector<std::string> interpreter_names();
/// Becomes that interpreter. `arguments` are those after its name.
int interpret(const std::string& name, const std::vector<std::string>& arguments);

}  // namespace outspan::cli
