#pragma once
#include <cstdint>
#include <map>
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

int demo(const DemoRequest& request);
int doctor();
int explain(const ExplainRequest& request, const Settings& settings);
int report(const ReportRequest& request);
/// `arguments` are those of the program.
int serve(const std::string& address, const Settings& settings, char* const* arguments);
int serve_parent();

/// The commands that run a script for GrOUT or GrCUDA.
std::vector<std::string> interpreter_names();
/// Becomes that interpreter. `arguments` are those after its name.
int interpret(const std::string& name, const std::vector<std::string>& arguments);

}  // namespace outspan::cli
