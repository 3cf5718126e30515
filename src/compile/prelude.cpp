#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <span>

#include "base/text.hpp"
#include "compile/builtin_headers.hpp"
#include "compile/builtin_names.hpp"

namespace outspan {
namespace {

using builtin::Group;

std::optional<std::string_view> meaning_of(std::string_view name, std::span<const Group> groups) {
  const auto found = std::ranges::find_if(groups, [&](auto& group) { return is_among(name, group.names); });
  return found == groups.end() ? std::nullopt : std::optional(found->meaning);
}

/// 0 for what is not a function of <cmath>.
std::size_t maths_arguments(std::string_view name) {
  for (std::size_t i = 0; i < builtin::kMathsByArguments.size(); ++i) {
    if (is_among(name, builtin::kMathsByArguments[i])) return i + 1;
  }
  return 0;
}

std::optional<std::string_view> header_in_libcudacxx(std::string_view name) {
  if (const auto header = meaning_of(name, builtin::kPartsOfLibcudacxx)) return header;
  if (!name.ends_with("_t") && !name.ends_with("_v")) return std::nullopt;
  return meaning_of(name.substr(0, name.size() - 2), builtin::kPartsOfLibcudacxx);
}

class PreludeWriter {
public:
  explicit PreludeWriter(const PreludeRequest& request) : request_(request) {}

  Prelude run() && {
    auto names = request_.mentioned;
    names.insert(request_.missed.begin(), request_.missed.end());
    // Headers come first, since they decide what int64_t is.
    for (const auto& name : names) add_from_headers(name);
    has_cuda_headers_ = has_cuda_headers_ || request_.has_cuda_headers;
    for (const auto& name : names) add_own(name);
    if (!promotions_.empty()) promotions_.insert(0, builtin::kNumberTest);
    if (!std_.empty()) std_ = fmt::format("namespace std {{\n{}}}\n", std_);
    return {includes_ + globals_ + promotions_ + std_, has_cuda_headers_};
  }

private:
  bool is_missed(const std::string& name) const { return request_.missed.contains(name); }
  bool is_wanted(const std::string& name) const {
    return is_missed(name) || (request_.mentioned.contains(name) && !request_.declared.contains(name));
  }

  /// After `using namespace`, a plain name is more often a variable. So a costly one waits until it is
  /// missed.
  bool is_wanted_in(const std::string& space, const std::string& name, bool is_costly) const {
    if (is_wanted(space + name)) return true;
    return request_.mentioned.contains(space) && (is_costly ? is_missed(name) : is_wanted(name)) &&
           !request_.declared.contains(space + name);
  }

  void include_once(const std::string& lines) {
    if (includes_.find(lines) == std::string::npos) includes_ += lines + '\n';
  }

  void add_from_headers(const std::string& name) {
    if (const auto text = meaning_of(name, builtin::kLastResorts); text && is_missed(name))
      include_once(std::string(*text));
    if (request_.has_thrust) {
      include_once("namespace thrust {}");
      if (const auto header = meaning_of(name, builtin::kPartsOfThrust);
          header && is_wanted_in("thrust::", name, true)) {
        include_once(
            "namespace std { template <class, class> class basic_ostream; "
            "template <class, class> class basic_istream; }");
        include_once(fmt::format("#include <thrust/{}>", *header));
        has_cuda_headers_ = true;
      }
    }
    if (!is_wanted_in("std::", name, true)) return;
    const auto header = header_in_libcudacxx(name);
    if (!header) return;
    has_cuda_headers_ = true;
    if (*header == "algorithm") {  // Before version 3.2 it has no such header, but it has the parts.
      include_once(fmt::format("#include <cuda/std/__algorithm/{}.h>", name));
    } else {
      include_once(fmt::format("#include <cuda/std/{}>", *header));
    }
    // libcu++ declares these two in std itself, for structured bindings.
    if (!is_among(name, "tuple_size tuple_element")) std_ += fmt::format("using ::cuda::std::{};\n", name);
    if (name == "complex") has_complex_ = true;
  }

  void add_own(const std::string& name) {
    const bool is_in_std = is_wanted_in("std::", name, false);
    const auto share = [&] { std_ += is_in_std ? fmt::format("using ::{};\n", name) : ""; };
    if (is_wanted(name)) add_macro(name);
    if (auto type = meaning_of(name, builtin::kTypes)) {
      if (has_cuda_headers_) type = meaning_of(name, builtin::kTypesOfLibcudacxx).value_or(*type);
      const auto declaration = fmt::format("#ifndef {0}\ntypedef {1} {0};\n#endif\n", name, *type);
      if (is_wanted(name)) globals_ += declaration;
      if (is_in_std) std_ += declaration;
    } else if (const auto count = maths_arguments(name)) {
      if (is_wanted(name)) add_promotion(name, count);
      share();
      if (is_in_std && has_complex_) add_for_complex(name);
    } else if (is_among(name, builtin::kGlobalsOfStd) ||
               (name.ends_with('f') && maths_arguments(name.substr(0, name.size() - 1)) > 0)) {
      share();
      if (is_in_std && has_complex_) add_for_complex(name);
    } else if (const auto text = meaning_of(name, builtin::kSmallParts); text && is_in_std) {
      std_ += fmt::format("{}\n", *text);
    }
  }

  void add_macro(const std::string& name) {
    for (const auto* follower : {" ", "("}) {
      const auto at = builtin::kMacros.find(fmt::format("\n{}{}", name, follower));
      if (at == std::string_view::npos) continue;
      const auto rest = builtin::kMacros.substr(at + 1);
      globals_ += fmt::format("#ifndef {}\n#define {}\n#endif\n", name, rest.substr(0, rest.find('\n')));
    }
  }

  void add_promotion(const std::string& name, std::size_t count) {
    std::vector<std::string> types, parameters, samples, arguments;
    for (std::size_t i = 0; i < count; ++i) {
      types.push_back(fmt::format("class _T{0}, class = typename __outspan_number<_T{0}>::__yes", i));
      parameters.push_back(fmt::format("_T{0} __x{0}", i));
      samples.emplace_back("0.0");
      arguments.push_back(fmt::format("double(__x{})", i));
    }
    promotions_ += fmt::format(
        "#ifndef {0}\ntemplate <{1}> __device__ decltype({0}({2})) {0}({3}) {{ return {0}({4}); }}\n#endif\n",
        name, joined(types), joined(samples), joined(parameters), joined(arguments));
  }

  /// A using-declaration would also bring libcu++'s overloads for reals, which clash with NVRTC's.
  void add_for_complex(const std::string& name) {
    constexpr std::string_view kForm =
        "template <{1}> __device__ auto {0}({2}) {{ return ::cuda::std::{0}({3}); }}\n";
    if (name == "pow") {
      for (const auto* parameters :
           {"const complex<_T>& __a, const _U& __b", "const _U& __a, const complex<_T>& __b",
            "const complex<_T>& __a, const complex<_U>& __b"})
        std_ += fmt::format(kForm, name, "class _T, class _U", parameters, "__a, __b");
    } else if (is_among(name, "abs exp log log10 sqrt sin cos tan sinh cosh tanh asin acos atan")) {
      std_ += fmt::format(kForm, name, "class _T", "const complex<_T>& __z", "__z");
    }
  }

  const PreludeRequest& request_;
  std::string includes_, globals_, promotions_, std_;
  bool has_cuda_headers_ = false, has_complex_ = false;
};

}  // namespace

Prelude prelude_for(const PreludeRequest& request) { return PreludeWriter(request).run(); }

}  // namespace outspan
