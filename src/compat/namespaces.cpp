#include "compat/namespaces.hpp"

#include <fmt/format.h>

#include "compat/device_array.hpp"
#include "compat/devices.hpp"
#include "compat/host_function.hpp"
#include "compat/kernels.hpp"
#include "files/input_file.hpp"

namespace outspan::compat {
namespace {

/// Names that `bindall` has bound. It only grows.
class Namespace : public Object {
public:
  explicit Namespace(std::string name) : name_(std::move(name)) {}

  Info info() const override { return {"Namespace"}; }
  std::string show() const override { return fmt::format("Namespace({})", name_); }
  Members members() override {
    const std::scoped_lock lock(mutex_);
    return members_;
  }

  /// Makes it if it is not there.
  std::shared_ptr<Namespace> inner(const std::string& name) {
    const std::scoped_lock lock(mutex_);
    if (!members_.contains(name)) members_[name] = constant(std::make_shared<Namespace>(name));
    auto found = members_.at(name)().object<Namespace>();
    if (!found) refuse_taken(name);
    return found;
  }

  /// All or none.
  void add(Members added) {
    const std::scoped_lock lock(mutex_);
    for (const auto& [name, getter] : added) {
      if (members_.contains(name)) refuse_taken(name);
    }
    members_.merge(added);
  }

  [[noreturn]] void refuse_taken(const std::string& name) const {
    throw ArgumentError(
        fmt::format("'{}' is in the namespace {} already. Bind into another namespace.", name, name_));
  }

private:
  std::string name_;
  std::mutex mutex_;
  Members members_;
};

/// Programs may hold these, but not call them.
Object::Getter unsupported_function(std::string_view name) {
  static const auto cures = [] {
    std::map<std::string, std::string_view, std::less<>> table;
    const auto add = [&](std::initializer_list<const char*> names, std::string_view cure) {
      for (const auto* own : names) table[own] = cure;
    };
    add({"Map", "shred"}, "Pass arrays made by DeviceArray.map");
    add({"cudaMalloc", "cudaMallocManaged", "cudaFree"}, "Use a DeviceArray and its free()");
    add({"cudaMemcpy", "cudaMemcpyAsync"}, "Use a DeviceArray's copyFrom and copyTo");
    add({"cudaGetDevice", "cudaDeviceGetAttribute"}, "Ask the results of getdevices()");
    add({"cudaEventCreate", "cudaEventDestroy", "cudaEventRecord", "cudaEventElapsedTime"},
        "Launches order themselves; to time them, call cudaDeviceSynchronize or turn on the timers");
    add({"cudaMemPrefetchAsync", "cudaMemAdvise", "cudaDeviceCanAccessPeer", "cudaDeviceEnablePeerAccess",
         "cudaDeviceDisablePeerAccess"},
        "Leave it out, as data moves by itself");
    add({"cudaDeviceReset"}, "Free the arrays instead");
    add({"cudaGetErrorString"}, "Read the message of the exception instead");
    return table;
  }();
  const auto found = cures.find(name);
  if (found == cures.end()) return nullptr;
  return method(found->first,
                [found](const Arguments&) -> Value {
                  throw ArgumentError(
                      fmt::format("'{}' is unsupported in Outspan. {}.", found->first, found->second));
                })
      .second;
}

Object::Getter unsupported_library(std::string_view name) {
  if (name != "BLAS" && name != "ML" && name != "SPARSE" && name != "TRT") return nullptr;
  return [name = std::string(name)]() -> Value {
    throw ArgumentError(fmt::format(
        "The library {} is not yet supported in Outspan. Build a kernel that does its work.", name));
  };
}

/// The arguments after the first: a declaration, or a name and a signature.
Declaration declaration_in(const Arguments& arguments, std::string_view first) {
  arguments.require_count(2, 3, fmt::format("({0}, name, signature), or ({0}, \"name(signature)\")", first));
  if (arguments.size() == 2) return Declaration::parse(arguments.text(1));
  return {arguments.text(1), Signature::parse(arguments.text(2))};
}

Object::Members stream_functions(const SessionPtr& session) {
  const auto require_stream = [](const Arguments& arguments) {
    arguments.require_count(1, 4, "(stream, ...)");
    if (!is_stream(arguments[0])) arguments.refuse(0, "a stream from cudaStreamCreate");
    return Value();
  };
  const auto without_arguments = [](const std::function<Value()>& work) {
    return [work](const Arguments& arguments) { return arguments.require_count(0, 0, "()"), work(); };
  };
  const auto nothing = without_arguments([] { return Value(); });
  return {method("cudaDeviceSynchronize",
                 without_arguments([session] { return session->synchronize(), Value(); })),
          method("cudaProfilerStart", nothing),
          method("cudaProfilerStop", nothing),
          method("cudaStreamCreate", without_arguments(make_stream)),
          method("cudaStreamDestroy", require_stream),
          method("cudaStreamWaitEvent", require_stream),
          method("cudaStreamAttachMemAsync", require_stream),
          method("cudaStreamSynchronize", [session, require_stream](const Arguments& arguments) {
            return require_stream(arguments), session->synchronize(), Value();
          })};
}

Object::Members main_functions(const SessionPtr& session) {
  return {{"DeviceArray", constant(array_constructor(session))},
          method("buildkernel",
                 [session](const Arguments& arguments) {
                   const auto declaration = declaration_in(arguments, "source");
                   return build_kernel(session, arguments.text(0), declaration);
                 }),
          method("bindkernel",
                 [session](const Arguments& arguments) {
                   const auto declaration = declaration_in(arguments, "file");
                   return bind_kernel(session, arguments.text(0), declaration);
                 }),
          method("bind",
                 [](const Arguments& arguments) {
                   const auto declaration = declaration_in(arguments, "library");
                   return bind_host_function(arguments.text(0), declaration);
                 }),
          method("DistributeArray",
                 [](const Arguments& arguments) {
                   arguments.require_count(1, 1, "(array)");
                   const auto array = arguments[0].object<DeviceArray>();
                   if (!array) arguments.refuse(0, "a DeviceArray");
                   return array->memory().distribute(), Value();
                 }),
          method("getoptions",
                 [session](const Arguments& arguments) {
                   arguments.require_count(0, 0, "()");
                   const auto& shown = session->settings().shown;
                   return make_map("options", {shown.begin(), shown.end()});
                 }),
          method("getstats", [session](const Arguments& arguments) {
            arguments.require_count(0, 0, "()");
            return session->context()->status().json();
          })};
}

class Root : public Object {
public:
  explicit Root(const SessionPtr& session) : session_(session), functions_(main_functions(session)) {
    functions_.merge(stream_functions(session));
    functions_.merge(device_functions(session));
  }

  Info info() const override { return bound_->info(); }
  std::string show() const override { return bound_->show(); }

  /// Not `CU` itself, so that whatever walks them comes to an end.
  Members members() override {
    auto all = functions_;
    all.merge(bound_->members());
    all["bindall"] = find("bindall");
    return all;
  }

  Getter find(std::string_view name) override {
    if (const auto found = functions_.find(name); found != functions_.end()) return found->second;
    if (name == "CU") return [this] { return shared_from_this(); };
    if (name == "bindall") {
      const auto self = std::static_pointer_cast<Root>(shared_from_this());
      return method("bindall", [self](const Arguments& arguments) { return self->bind_all(arguments); })
          .second;
    }
    if (auto getter = bound_->find(name)) return getter;
    if (auto getter = unsupported_function(name)) return getter;
    return unsupported_library(name);
  }

private:
  Value bind_all(const Arguments& arguments) {
    arguments.require_count(3, 3, "(namespace, file, NIDL file)");
    std::vector<std::string> path;
    Scanner scanner(arguments.text(0), "The namespace");
    while (!scanner.at_end()) {
      if (!scanner.accept("::") && !path.empty()) scanner.expect("::");
      const auto name = scanner.word();
      if (!name) scanner.fail("a name, as in a::b");
      path.push_back(*name);
    }
    if (!path.empty() && path.front() == "CU") path.erase(path.begin());
    const auto& file = arguments.text(1);
    const auto interface = Interface::parse(read_text(arguments.text(2)), arguments.text(2));
    Members added;
    for (const auto& declaration : interface.declarations) {
      if (path.empty() && find(declaration.own_name())) bound_->refuse_taken(declaration.own_name());
      added[declaration.own_name()] =
          constant(interface.has_kernels ? bind_kernel(session_, file, declaration)
                                         : bind_host_function(file, declaration));
    }
    if (!path.empty() && find(path.front()) && !bound_->find(path.front()))
      bound_->refuse_taken(path.front());
    auto target = bound_;
    for (const auto& name : path) target = target->inner(name);
    target->add(std::move(added));
    return path.empty() ? shared_from_this() : target;
  }

  SessionPtr session_;
  Members functions_;
  std::shared_ptr<Namespace> bound_ = std::make_shared<Namespace>("CU");
};

}  // namespace

ObjectPtr root_namespace(const SessionPtr& session) { return std::make_shared<Root>(session); }

}  // namespace outspan::compat
