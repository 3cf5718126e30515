#include "compile/nvcc_options.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "compile/tokens.hpp"

namespace outspan {
namespace {

constexpr std::string_view kIgnoredFlags =
    "-O -g --debug -pg --profile -c --compile -dc --device-c -dw --device-w -ptx --ptx -cubin --cubin "
    "-fatbin --fatbin -shared --shared -m64 -v --verbose -keep --keep -w --disable-warnings -dlto "
    "-expt-relaxed-constexpr --expt-relaxed-constexpr -expt-extended-lambda --expt-extended-lambda "
    "-extended-lambda --extended-lambda -res-usage --resource-usage -src-in-ptx --source-in-ptx "
    "-allow-unsupported-compiler --allow-unsupported-compiler -forward-unknown-to-host-compiler "
    "--forward-unknown-to-host-compiler -fPIC -fopenmp -pthread";
constexpr std::string_view kIgnoredWithValue =
    "-Xptxas --ptxas-options -Xlinker --linker-options -Xnvlink --nvlink-options -Xcudafe -Xfatbin -ccbin "
    "--compiler-bindir -o --output-file -l --library -L --library-path -x --x -t --threads -code --gpu-code "
    "-cudart --cudart -default-stream --default-stream -Werror --Werror -rdc --relocatable-device-code "
    "--optimize -m --machine -march";
constexpr std::string_view kPassedWithValue =
    "-std --std -ftz --ftz -fmad --fmad -prec-div --prec-div -prec-sqrt --prec-sqrt -maxrregcount "
    "--maxrregcount -diag-suppress --diag-suppress";
constexpr std::string_view kFolders = "-I --include-path -isystem --system-include";
constexpr std::string_view kDefinitions = "-D --define-macro";
constexpr std::string_view kRemovals = "-U --undefine-macro";
constexpr std::string_view kIncludes = "-include --pre-include";
constexpr std::string_view kArchitectures = "-arch --gpu-architecture -gencode --generate-code";
constexpr std::string_view kForHost = "-Xcompiler --compiler-options";

bool takes_value(std::string_view name) {
  return std::ranges::any_of(
      std::initializer_list<std::string_view>{kIgnoredWithValue, kPassedWithValue, kFolders, kDefinitions,
                                              kRemovals, kIncludes, kArchitectures, kForHost},
      [&](std::string_view list) { return is_among(name, list); });
}

/// Parts "-O3 -DN=4", but not "-DN=4 - M", "-DN=4 -M", or anything in quotes.
void add_each_option(std::string_view text, std::vector<std::string>& options) {
  text = trimmed(text);
  bool is_quoted = false;
  for (std::size_t at = 0; at + 2 < text.size(); ++at) {
    is_quoted = is_quoted != (text[at] == '"');
    if (is_quoted || text.substr(at, 2) != " -") continue;
    const auto rest = text.substr(at + 1);
    const bool may_be_value = text.starts_with("-D") || text.starts_with("--define") || text[0] != '-';
    if (may_be_value ? !is_among(rest.substr(0, 2), "-D -I -O") && !rest.starts_with("--") : rest[1] == ' ')
      continue;
    options.emplace_back(trimmed(text.substr(0, at)));
    text = rest, at = 0;
  }
  if (!text.empty()) options.emplace_back(text);
}

/// Reads "-Idir", "-I dir", "--std=c++17" and "-O3". The value may be missing.
std::pair<std::string, std::string> name_and_value(std::string_view option) {
  auto end = std::min(option.find_first_of("= "), option.size());
  if (!takes_value(option.substr(0, end)) && option != "-lineinfo" &&
      is_among(option.substr(0, 2), "-I -D -U -L -l"))
    end = 2;
  if (option.size() == 3 && option.starts_with("-O")) end = 2;
  auto value = trimmed(option.substr(end));
  if (value.starts_with('=')) value.remove_prefix(1);
  return {std::string(option.substr(0, end)), std::string(value)};
}

std::string unquoted(const std::string& value) {
  const bool is_quoted =
      value.size() > 1 && value.front() == value.back() && is_among(value.substr(0, 1), "\" '");
  return is_quoted ? value.substr(1, value.size() - 2) : value;
}

void define(std::string value, NvccOptions& options) {
  options.passed.push_back("-D" + value);
  if (const auto equals = value.find('='); equals != std::string::npos) value[equals] = ' ';
  options.macros += fmt::format("#define {}\n", value);
}

/// Of "sm_80", "compute_90a" or "arch=compute_80,code=sm_80".
void add_architecture(const std::string& name, const std::string& value, NvccOptions& options) {
  if (is_among(value, "native all all-major")) return;
  auto digits = value.substr(value.find('_') + 1);
  digits.erase(std::min(digits.find_first_not_of("0123456789"), digits.size()));
  const auto number = parse_count(digits);
  if (!number || *number > 1000) {
    throw CompileError(
        fmt::format("'{}' is not an architecture for {}. Give one such as sm_80, or none.", value, name));
  }
  options.architectures.push_back(static_cast<unsigned>(*number));
}

void apply(const std::string& name, const std::string& value, NvccOptions& options) {
  if (is_among(name, kFolders)) {
    std::error_code ignored;
    options.folders.push_back(std::filesystem::absolute(unquoted(value), ignored).lexically_normal());
    options.passed.push_back("-I" + options.folders.back().string());
  } else if (is_among(name, kDefinitions)) {
    define(value, options);
  } else if (is_among(name, kRemovals)) {
    options.passed.push_back("-U" + value);
    options.macros += fmt::format("#undef {}\n", value);
  } else if (is_among(name, kIncludes)) {
    options.included.push_back(unquoted(value));
  } else if (is_among(name, kArchitectures)) {
    add_architecture(name, value, options);
  } else if (is_among(name, kForHost)) {  // nvcc preprocesses device code with the host's compiler too.
    auto list = unquoted(value);
    std::ranges::replace(list, ' ', ',');
    for (const auto& part : split_list(list)) {
      if (part.starts_with("-D")) define(part.substr(2), options);
    }
  } else if (is_among(name, kPassedWithValue)) {
    options.passed.push_back(fmt::format("{}={}", name, value));
  }
}

}  // namespace

NvccOptions read_nvcc_options(const std::vector<std::string>& given) {
  std::vector<std::string> words;
  for (const auto& text : given) add_each_option(text, words);
  NvccOptions options;
  for (std::size_t at = 0; at < words.size(); ++at) {
    auto [name, value] = name_and_value(words[at]);
    if (takes_value(name)) {
      if (value.empty() && ++at == words.size())
        throw CompileError(fmt::format("The option {} has no value. Give one after it.", name));
      apply(name, value.empty() ? words[at] : value, options);
    } else if (!is_among(name, kIgnoredFlags) && !name.starts_with("-W") && !name.starts_with("--W")) {
      options.is_device_default |= is_among(name, "-default-device --device-as-default-execution-space");
      options.passed.push_back(words[at]);
    }
  }
  return options;
}

}  // namespace outspan
