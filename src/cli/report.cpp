#include <fmt/format.h>

#include "base/error.hpp"
#include "cli/commands.hpp"
#include "files/atomic_file.hpp"
#include "trace/page.hpp"

namespace outspan::cli {

int report(const ReportRequest& request) {
  namespace fs = std::filesystem;
  const fs::path source = request.trace;
  const auto output =
      request.output.empty() ? fs::path(source).replace_extension(".html") : fs::path(request.output);
  const auto recording = trace::read_recording(source);
  if (std::error_code ignored; fs::equivalent(source, output, ignored)) {
    throw ArgumentError(fmt::format(
        "The report would replace its own trace, '{}'. Name another file with --output.", request.trace));
  }
  AtomicFile file(output);
  const auto page = trace::report_page(recording, source.filename().string());
  file.write(std::as_bytes(std::span(page)));
  file.commit();
  fmt::print("{}\n", output.string());
  return 0;
}

}  // namespace outspan::cli
