#include "compat/kernels.hpp"

#include <fmt/format.h>

#include <deque>

#include "base/posix.hpp"
#include "base/text.hpp"
#include "compat/parameters.hpp"
#include "compile/like_nvcc.hpp"
#include "controller/kernel.hpp"

namespace outspan::compat {
namespace {

constexpr const char* kStream = "Stream";

/// For a kernel that was given no signature.
Signature signature_of(const std::vector<Parameter>& parameters) {
  Signature signature;
  for (const auto& own : parameters) {
    const auto name = own.is_pointer || own.kind == 'V' ? "void"
                      : own.kind == 'b'                 ? "bool"
                      : own.kind == 'f' || own.kind == 'B'
                          ? (own.bytes == 4 ? "float" : "double")
                          : fmt::format("{}int{}", own.kind == 'u' ? 'u' : 's', 8 * own.bytes);
    if (name == "void" && !own.is_pointer)
      throw ArgumentError(
          fmt::format("A struct ({}) cannot be passed by value here. Pass its fields.", own.spelling));
    signature.parameters.push_back(
        {own.name, &named_type(name), own.is_pointer, false, own.is_pointer ? "pointer" : name});
  }
  return signature;
}

std::array<std::int64_t, 3> size_in(const Arguments& arguments, std::size_t index) {
  List given{arguments[index]};
  if (const auto* list = arguments[index].as<List>()) {
    given = *list;
  } else if (const auto* buffer = arguments[index].as<Buffer>(); buffer != nullptr && buffer->count <= 3) {
    given.clear();
    for (std::size_t i = 0; i < buffer->count; ++i)
      given.push_back(load_number(*buffer->type, buffer->data + i * buffer->type->bytes));
  }
  const auto is_size = [](const Value& value) {
    const auto number = exact_integer(value).value_or(0);
    return number > 0 && number <= INT32_MAX;
  };
  if (given.empty() || given.size() > 3 || !std::ranges::all_of(given, is_size))
    arguments.refuse(index, fmt::format("the {} as a positive integer, or a list of up to three",
                                        index == 0 ? "grid" : "block"));
  std::array<std::int64_t, 3> size{1, 1, 1};
  for (std::size_t i = 0; i < given.size(); ++i)
    size.at(i) = static_cast<std::int64_t>(*exact_integer(given[i]));
  return size;
}

Geometry geometry_in(const Arguments& arguments) {
  arguments.require_count(2, 4,
                          "(grid, block[, shared bytes][, stream]), and its own arguments to the result");
  Geometry geometry{size_in(arguments, 0), size_in(arguments, 1)};
  if (arguments.size() == 4 && !is_stream(arguments[3])) arguments.refuse(3, "a stream");
  if (arguments.size() == 4 || (arguments.size() == 3 && !is_stream(arguments[2])))
    geometry.shared_bytes = static_cast<std::int64_t>(arguments.count(2));
  return geometry;
}

class KernelObject : public Object {
public:
  /// A kernel that was bound has no `source`.
  KernelObject(SessionPtr session, Kernel::Builds builds, const Declaration& declaration,
               std::string source = "")
      : session_(std::move(session)),
        kernel_(session_->context(), std::move(builds)),
        name_(declaration.name),
        source_(std::move(source)),
        signature_(declaration.signature ? *declaration.signature
                                         : signature_of(kernel_.compiled().parameters)) {}

  Info info() const override { return {"Kernel", true}; }
  std::string show() const override { return fmt::format("Kernel({})", name_); }

  Members members() override {
    return {{"name", [this] { return name_; }},
            {"launchCount", [this] { return launches_.load(); }},
            {"ptx", [this] { return ptx(); }}};
  }

  Value call(std::span<const Value> configuration) override {
    const auto self = std::static_pointer_cast<KernelObject>(shared_from_this());
    const auto geometry = geometry_in({name_, configuration});
    const auto launch = [self, geometry](const Arguments& arguments) {
      return self->launch(geometry, arguments), Value();
    };
    const auto explain = [self, geometry](const Arguments& arguments) {
      return self->kernel_.explain(geometry, self->bind(arguments).list).table;
    };
    return make_object({"ConfiguredKernel", name_, launch, {method("explain", explain)}});
  }

private:
  struct Bound {
    std::deque<Array> arrays;
    std::vector<Argument> list;
  };

  /// As upstream's does, it has the source's other kernels too, provided that they compile.
  Value ptx() const {
    const auto& image = kernel_.compiled().image;
    if (image.is_binary) return {};
    const auto all = source_.empty() ? std::nullopt : compile_like_nvcc({with_plain_lines(source_)}, {}).ptx;
    return all && ptx::parse(*all).functions.contains(image.entry) ? *all : image.text;
  }

  void launch(const Geometry& geometry, const Arguments& arguments) {
    const auto bound = bind(arguments);
    session_->settings().is_mock ? kernel_.check(geometry, bound.list) : kernel_.launch(geometry, bound.list);
    ++launches_;
    if (session_->settings().is_synchronous) session_->synchronize();
  }

  Bound bind(const Arguments& arguments) const {
    require_all(arguments, signature_);
    Bound bound;
    for (std::size_t i = 0; i < arguments.size(); ++i) {
      if (signature_.parameters[i].is_pointer) {
        bound.list.push_back({&bound.arrays.emplace_back(bytes_at(arguments, i))});
      } else {
        bound.list.push_back(number_at(arguments, i));
      }
    }
    return bound;
  }

  Array bytes_at(const Arguments& arguments, std::size_t index) const {
    const auto array = array_for(signature_.parameters[index], arguments, index);
    const auto& own = kernel_.compiled().parameters[index];
    const auto& type = array->type();
    const bool holds_bits = own.is_narrow() && type.number.kind != 'f';
    if (own.kind != 'V' && !holds_bits &&
        (own.bytes != type.number.bytes || (own.kind == 'f') != (type.number.kind == 'f'))) {
      warn_once(fmt::format(
          "argument {} of '{}' is an array of {}, but the kernel takes {}. Its bytes are passed as they are.",
          index + 1, name_, type.name, own.spelling));
    }
    return array->memory();
  }

  /// The signature decides what is accepted. The kernel then gets that value in its own type, or the same
  /// bits where only the signedness differs.
  Argument number_at(const Arguments& arguments, std::size_t index) const {
    const auto cell = number_for(signature_.parameters[index], arguments, index);
    const auto& own = kernel_.compiled().parameters[index];
    auto type = *signature_.parameters[index].type;
    if (type.is_integer() && own.bytes == type.bytes && (own.kind == 'i' || own.kind == 'u'))
      type.kind = own.kind;
    const auto value = load_number(type, cell.data());
    if (const auto* real = value.as<double>()) return {*real};
    return {value.as<bool>() != nullptr ? Argument::Integer{*value.as<bool>() ? 1 : 0}
                                        : *exact_integer(value)};
  }

  SessionPtr session_;
  Kernel kernel_;
  std::string name_, source_;
  Signature signature_;
  std::atomic<std::int64_t> launches_ = 0;
};

std::optional<std::string> signature_text(const Declaration& declaration) {
  return declaration.signature ? std::optional(declaration.signature->text()) : std::nullopt;
}

/// Upstream compiles C++14. What needs a later standard, as NVIDIA's own headers now do, gets NVRTC's
/// default.
Kernel::Builds builds_of(const Context& context, const std::string& source, const Declaration& declaration) {
  try {
    return Kernel::build(context, {source, {"--std=c++14"}}, declaration.name, signature_text(declaration));
  } catch (const CompileError&) {
    return Kernel::build(context, {source}, declaration.name, signature_text(declaration));
  }
}

}  // namespace

ObjectPtr build_kernel(const SessionPtr& session, const std::string& source, const Declaration& declaration) {
  return std::make_shared<KernelObject>(session, builds_of(*session->context(), source, declaration),
                                        declaration, source);
}

ObjectPtr bind_kernel(const SessionPtr& session, const std::string& file, const Declaration& declaration) {
  return std::make_shared<KernelObject>(
      session, Kernel::bind(*session->context(), file, declaration.symbol(), signature_text(declaration)),
      declaration);
}

ObjectPtr make_stream() {
  static std::atomic<std::uint64_t> count = 0;
  return make_object({kStream, std::to_string(count++)});
}

bool is_stream(const Value& value) {
  const auto* object = value.as<ObjectPtr>();
  return object != nullptr && (*object)->info().type == std::string_view(kStream);
}

}  // namespace outspan::compat
