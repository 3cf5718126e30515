#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <fstream>
#include <outspan/outspan.hpp>
#include <sstream>

#include "base/posix.hpp"
#include "base/text.hpp"
#include "cli/commands.hpp"

namespace outspan::cli {
namespace {

template <class Number>
std::optional<Number> number_in(std::string_view text) {
  Number value{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  return error == std::errc{} && end == text.end() ? std::optional(value) : std::nullopt;
}

/// Reads "4", "4,8" or "4x8"; nothing if it is neither.
Shape extents_in(std::string text) {
  std::ranges::replace(text, 'x', ',');
  Shape extents;
  for (const auto& part : split_list(text)) {
    const auto extent = parse_count(part);
    if (!extent) return {};
    extents.push_back(*extent);
  }
  return extents;
}

Dim size_in(const std::string& text, std::string_view flag) {
  auto size = extents_in(text);
  if (size.empty() || size.size() > 3)
    throw UsageError(
        fmt::format("{} cannot be '{}'. Give one to three counts, as in 64 or 16,16.", flag, text));
  size.resize(3, 1);
  return {size[0], size[1], size[2]};
}

std::string source_in(const std::string& file) {
  std::ifstream input(file);
  std::ostringstream text;
  if (input && !std::filesystem::is_directory(file) && text << input.rdbuf())
    return with_plain_lines(text.str());
  throw std::runtime_error(
      fmt::format("Cannot read CUDA source from {}. Check the path and its permissions.", file));
}

/// An array is added to `arrays`, which keeps it alive.
outspan_argument argument_in(std::string_view text, const Context& context, std::vector<Array>& arrays) {
  if (text == "null") return argument(nullptr);
  if (text == "true" || text == "false") return argument(text == "true");
  if (const auto integer = number_in<std::int64_t>(text)) return argument(*integer);
  if (const auto integer = parse_count(text)) return argument(*integer);
  if (const auto real = number_in<double>(text.substr(0, text.size() - (text.ends_with('f') ? 1 : 0))))
    return argument(*real);
  const auto open = text.find('[');
  std::string extents(open == std::string_view::npos || !text.ends_with(']') ? "" : text.substr(open + 1));
  std::erase(extents, ']');
  std::ranges::replace(extents, '[', ',');
  const auto shape = extents_in(extents);
  if (shape.empty())
    throw UsageError(
        fmt::format("'{}' is not an argument. Write a number, null, or an array such as float[1000].", text));
  return argument(arrays.emplace_back(context.zeros(shape, std::string(text.substr(0, open)))));
}

}  // namespace

int explain(const ExplainRequest& request, const Settings& settings) {
  const auto grid = size_in(request.grid, "--grid"), block = size_in(request.block, "--block");
  const auto source = source_in(request.file);
  try {
    const auto context = connect(settings);
    const auto folder = std::filesystem::absolute(request.file).parent_path();
    const auto kernel = context.buildkernel(source, request.kernel, "", {"-I" + folder.string()});
    std::vector<Array> arrays;
    std::vector<outspan_argument> arguments;
    arguments.reserve(request.arguments.size());
    for (const auto& text : request.arguments) arguments.push_back(argument_in(text, context, arrays));
    fmt::print("{}\n", kernel(grid, block, request.shared_bytes).explain_list(arguments).table);
  } catch (const ArgumentError& error) {
    throw UsageError(error.what());
  }
  return 0;
}

}  // namespace outspan::cli
