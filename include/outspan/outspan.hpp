// Outspan for C++17 and later: owning types and exceptions over the C API, whose header has the contracts.
#pragma once
#include <outspan/outspan.h>

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <vector>

namespace outspan {
inline namespace v1 {

struct Error : std::runtime_error {
  Error(outspan_status code, const char* message) : std::runtime_error(message), status(code) {}
  outspan_status status;
};

template <outspan_status Status>
struct ErrorWith : Error {
  explicit ErrorWith(const char* message) : Error(Status, message) {}
};
using CompileError = ErrorWith<OUTSPAN_COMPILE_ERROR>;
using ArgumentError = ErrorWith<OUTSPAN_ARGUMENT_ERROR>;
using KernelError = ErrorWith<OUTSPAN_KERNEL_ERROR>;
using CapacityError = ErrorWith<OUTSPAN_CAPACITY_ERROR>;
using WorkerError = ErrorWith<OUTSPAN_WORKER_ERROR>;
using IndexError = ErrorWith<OUTSPAN_INDEX_ERROR>;

using Shape = std::vector<std::uint64_t>;
using Strings = std::map<std::string, std::string>;

namespace detail {

inline void check(outspan_status status) {
  switch (status) {
    case OUTSPAN_OK: return;
    case OUTSPAN_COMPILE_ERROR: throw CompileError(outspan_last_error());
    case OUTSPAN_ARGUMENT_ERROR: throw ArgumentError(outspan_last_error());
    case OUTSPAN_KERNEL_ERROR: throw KernelError(outspan_last_error());
    case OUTSPAN_CAPACITY_ERROR: throw CapacityError(outspan_last_error());
    case OUTSPAN_WORKER_ERROR: throw WorkerError(outspan_last_error());
    case OUTSPAN_INDEX_ERROR: throw IndexError(outspan_last_error());
    default: throw Error(status, outspan_last_error());
  }
}

/// Calls a function whose last parameter is its result.
template <class Result, class Function, class... Inputs>
Result result_of(Function function, Inputs... inputs) {
  Result result{};
  check(function(inputs..., &result));
  return result;
}

inline std::string taken(char* text) {
  return std::unique_ptr<char, void (*)(char*)>(text, outspan_text_release).get();
}

inline std::vector<outspan_pair> pairs_of(const Strings& strings) {
  std::vector<outspan_pair> pairs;
  for (const auto& [name, value] : strings) pairs.push_back({name.c_str(), value.c_str()});
  return pairs;
}

/// Calls a function that takes a context, a source and `rest`.
template <class Result, class Function, class... Inputs>
Result built(Function function, outspan_context* context, const std::string& text,
             const std::vector<std::string>& options, const Strings& headers, Inputs... rest) {
  std::vector<const char*> texts;
  texts.reserve(options.size());
  for (const auto& option : options) texts.push_back(option.c_str());
  const auto pairs = pairs_of(headers);
  const outspan_source source{text.c_str(), texts.data(), texts.size(), pairs.data(), pairs.size()};
  return result_of<Result>(function, context, &source, rest...);
}

}  // namespace detail

/// The dtype of a C++ type. Anything but a number is opaque bytes.
template <class T>
std::string dtype_of() {
  static_assert(std::is_trivially_copyable_v<T>);
  const char kind = std::is_same_v<T, bool>       ? 'b'
                    : std::is_floating_point_v<T> ? 'f'
                    : std::is_signed_v<T>         ? 'i'
                    : std::is_unsigned_v<T>       ? 'u'
                                                  : 'V';
  return std::string{sizeof(T) == 1 || kind == 'V' ? '|' : '<', kind}.append(std::to_string(sizeof(T)));
}

namespace detail {

template <class T>
void require_type(const outspan_array_info& info) {
  if (std::is_arithmetic_v<T> ? info.dtype == dtype_of<T>() : info.element_bytes == sizeof(T)) return;
  throw ArgumentError((std::string("The array holds ") + info.dtype + ", not " + dtype_of<T>() +
                       ". Use that type, or view().")
                          .c_str());
}

}  // namespace detail

/// Work that goes on by itself, even if this is dropped. Both calls throw its failure.
class Request {
public:
  /// Takes over the handle.
  explicit Request(outspan_request* handle) : handle_(handle, outspan_request_release) {}

  /// Whether it is over.
  bool test() const {
    int is_over = 0;
    detail::check(outspan_request_test(handle_.get(), &is_over));
    return is_over != 0;
  }
  void wait() const { detail::check(outspan_request_wait(handle_.get())); }

private:
  std::shared_ptr<outspan_request> handle_;
};

/// The Request of a get that has its own memory.
template <class T>
class Fetch {
public:
  Fetch(outspan_request* handle, std::shared_ptr<std::vector<T>> elements)
      : request_(handle), elements_(std::move(elements)) {}

  bool test() const { return request_.test(); }
  /// The elements live as long as this object or a copy of it.
  std::vector<T>& wait() const& { return request_.wait(), *elements_; }
  std::vector<T> wait() && { return wait(); }

private:
  Request request_;
  std::shared_ptr<std::vector<T>> elements_;
};

/// An array's own memory, until `close` or until this and its copies have gone. It is read-only if `T` is
/// const.
template <class T>
class Mapping {
public:
  /// Takes over the handle.
  explicit Mapping(outspan_mapping* handle)
      : handle_(handle, outspan_mapping_release),
        info_(detail::result_of<outspan_mapping_info>(outspan_mapping_describe, handle)) {
    detail::require_type<std::remove_const_t<T>>(info_.array);
    if (!std::is_const_v<T> && info_.is_writable == 0)
      throw ArgumentError("The mapping is read-only. Attach with a const type, or map it for writing.");
  }

  /// The first element.
  T* data() const { return static_cast<T*>(info_.elements); }
  std::uint64_t size() const { return info_.array.bytes / sizeof(T); }
  Shape shape() const { return {info_.array.shape, info_.array.shape + info_.array.dimensions}; }
  /// In bytes.
  std::vector<std::int64_t> strides() const {
    return {info_.strides, info_.strides + info_.array.dimensions};
  }
  /// Takes one index for each dimension, and checks none.
  template <class... Indices>
  T& operator()(Indices... indices) const {
    auto* element = static_cast<char*>(info_.elements);
    [[maybe_unused]] const auto* stride = info_.strides;
    ((element += static_cast<std::int64_t>(indices) * *stride++), ...);
    return *reinterpret_cast<T*>(element);
  }

  /// For `attach` in another process.
  std::string share() const {
    return detail::taken(detail::result_of<char*>(outspan_mapping_share, handle_.get()));
  }
  void close() const { outspan_mapping_close(handle_.get()); }

private:
  std::shared_ptr<outspan_mapping> handle_;
  outspan_mapping_info info_;
};

template <class T>
Mapping<T> attach(const std::string& handle) {
  return Mapping<T>(detail::result_of<outspan_mapping*>(outspan_attach, handle.c_str()));
}

/// A view of an array. Copies of it are the same view.
class Array {
public:
  /// Takes over the handle.
  explicit Array(outspan_array* handle) : handle_(handle, outspan_array_release) {}
  outspan_array* handle() const { return handle_.get(); }

  std::string dtype() const { return info().dtype; }
  Shape shape() const {
    const auto own = info();
    return {own.shape, own.shape + own.dimensions};
  }
  std::uint64_t size() const { return info().bytes / info().element_bytes; }

  Array index(const std::vector<outspan_index>& indices) const {
    return derived(outspan_array_index, indices.data(), indices.size());
  }
  Array operator[](std::int64_t position) const { return index({{OUTSPAN_AT, position, 0, 0}}); }
  Array slice(std::int64_t start, std::int64_t stop, std::int64_t step = 1) const {
    return index({{OUTSPAN_SLICE, start, stop, step}});
  }
  Array reshape(const std::vector<std::int64_t>& shape) const {
    return derived(outspan_array_reshape, shape.data(), shape.size());
  }
  Array view(const std::string& dtype) const { return derived(outspan_array_view, dtype.c_str()); }

  /// `T` must be the type of the elements, here and below.
  template <class T>
  std::vector<T> read() const {
    std::vector<T> elements(size());
    detail::check(outspan_array_read(typed<T>(), elements.data(), elements.size() * sizeof(T)));
    return elements;
  }
  /// The only element.
  template <class T>
  T item() const {
    T element;
    detail::check(outspan_array_read(typed<T>(), &element, sizeof element));
    return element;
  }
  template <class T>
  void write(const std::vector<T>& elements) const {
    detail::check(outspan_array_write(typed<T>(), elements.data(), elements.size() * sizeof(T)));
  }
  template <class T>
  void fill(const T& element) const {
    detail::check(outspan_array_fill(typed<T>(), &element, sizeof element));
  }
  void assign(const Array& source) const { detail::check(outspan_array_assign(handle(), source.handle())); }
  Array copy() const { return derived(outspan_array_copy); }
  void save(const std::string& path) const { detail::check(outspan_array_save(handle(), path.c_str())); }
  Request save_async(const std::string& path) const {
    return Request(detail::result_of<outspan_request*>(outspan_array_save_async, handle(), path.c_str()));
  }
  template <class T>
  Fetch<T> get_async() const {
    using Owner = std::shared_ptr<std::vector<T>>;
    const auto* array = typed<T>();
    const auto elements = std::make_shared<std::vector<T>>(size());
    const outspan_destination buffer{elements->data(), elements->size() * sizeof(T), nullptr,
                                     [](void* owner) { delete static_cast<Owner*>(owner); },
                                     new Owner(elements)};
    return {detail::result_of<outspan_request*>(outspan_array_get_async, array, &buffer), elements};
  }
  /// The memory must stay until the request is over.
  template <class T>
  Request get_async(T* elements, std::uint64_t count) const {
    const outspan_destination buffer{elements, count * sizeof(T), nullptr, nullptr, nullptr};
    return Request(detail::result_of<outspan_request*>(outspan_array_get_async, typed<T>(), &buffer));
  }
  /// Takes all elements, or one for all.
  template <class T>
  Request put_async(const T* elements, std::uint64_t count) const {
    return Request(detail::result_of<outspan_request*>(outspan_array_put_async, typed<T>(), elements,
                                                       count * sizeof(T)));
  }
  template <class T>
  Request put_async(const std::vector<T>& elements) const {
    return put_async(elements.data(), elements.size());
  }
  Request flush() const {
    return Request(detail::result_of<outspan_request*>(outspan_array_flush, handle()));
  }
  /// `mapped<const float>()` is read-only, and `mapped<float>()` is writable.
  template <class T>
  Mapping<T> mapped() const {
    return Mapping<T>(detail::result_of<outspan_mapping*>(outspan_array_map, typed<std::remove_const_t<T>>(),
                                                          std::is_const_v<T> ? 0 : 1));
  }
  void free() const { outspan_array_free(handle()); }

private:
  outspan_array_info info() const {
    return detail::result_of<outspan_array_info>(outspan_array_describe, handle());
  }

  template <class Function, class... Inputs>
  Array derived(Function function, Inputs... inputs) const {
    return Array(detail::result_of<outspan_array*>(function, handle(), inputs...));
  }

  template <class T>
  outspan_array* typed() const {
    return detail::require_type<T>(info()), handle();
  }

  std::shared_ptr<outspan_array> handle_;
};

/// An array, nullptr, a number or a struct as a kernel's argument. It refers to `value`.
template <class T>
outspan_argument argument(const T& value) {
  outspan_argument result{};
  if constexpr (std::is_same_v<T, outspan_argument>) {
    result = value;
  } else if constexpr (std::is_same_v<T, Array>) {
    result.value.array = value.handle();
  } else if constexpr (std::is_floating_point_v<T>) {
    result.kind = OUTSPAN_REAL;
    result.value.real = value;
  } else if constexpr (std::is_unsigned_v<T>) {
    result.kind = OUTSPAN_UNSIGNED;
    result.value.unsigned_integer = value;
  } else if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
    result.kind = OUTSPAN_SIGNED;
    result.value.signed_integer = static_cast<std::int64_t>(value);
  } else if constexpr (!std::is_null_pointer_v<T>) {
    static_assert(std::is_class_v<T> && std::is_trivially_copyable_v<T>,
                  "Pass an outspan::Array, not host memory.");
    result = {OUTSPAN_STRUCT, {}, &value, sizeof value};
  }
  return result;
}

struct Explanation {
  std::uint64_t pieces = 0;
  std::string reason;  ///< Why the launch cannot be split; empty if it can.
  std::string table;
};

struct Dim {
  template <class X, class Y = int, class Z = int, class = std::enable_if_t<std::is_integral_v<X>>>
  Dim(X x, Y y = 1, Z z = 1)
      : size{static_cast<std::int64_t>(x), static_cast<std::int64_t>(y), static_cast<std::int64_t>(z)} {}
  std::array<std::int64_t, 3> size;
};

/// A kernel with its grid and block.
class Launcher {
public:
  Launcher(std::shared_ptr<outspan_kernel> kernel, const outspan_geometry& geometry)
      : kernel_(std::move(kernel)), geometry_(geometry) {}

  template <class... Values>
  void operator()(const Values&... values) const {
    const std::array<outspan_argument, sizeof...(values)> arguments{argument(values)...};
    detail::check(outspan_launch(kernel_.get(), &geometry_, arguments.data(), arguments.size()));
  }

  template <class... Values>
  Explanation explain(const Values&... values) const {
    return explain_list({argument(values)...});
  }
  Explanation explain_list(const std::vector<outspan_argument>& arguments) const {
    std::uint64_t pieces = 0;
    char *reason = nullptr, *table = nullptr;
    detail::check(outspan_explain(kernel_.get(), &geometry_, arguments.data(), arguments.size(), &pieces,
                                  &reason, &table));
    return {pieces, detail::taken(reason), detail::taken(table)};
  }

private:
  std::shared_ptr<outspan_kernel> kernel_;
  outspan_geometry geometry_;
};

class Kernel {
public:
  /// Takes over the handle.
  explicit Kernel(outspan_kernel* handle) : handle_(handle, outspan_kernel_release) {}

  Launcher operator()(Dim grid, Dim block, std::int64_t shared_bytes = 0) const {
    const auto &g = grid.size, &b = block.size;
    return {handle_, {{g[0], g[1], g[2]}, {b[0], b[1], b[2]}, shared_bytes}};
  }

private:
  std::shared_ptr<outspan_kernel> handle_;
};

/// A source whose kernels share their variables. Copies of it are the same module.
class Module {
public:
  /// Takes over the handle.
  explicit Module(outspan_module* handle) : handle_(handle, outspan_module_release) {}

  /// An empty signature is none.
  Kernel kernel(const std::string& name, const std::string& signature = "") const {
    return Kernel(detail::result_of<outspan_kernel*>(outspan_module_kernel, handle_.get(), name.c_str(),
                                                     signature.empty() ? nullptr : signature.c_str()));
  }
  Array variable(const std::string& name, const std::string& dtype) const {
    return Array(detail::result_of<outspan_array*>(outspan_module_variable, handle_.get(), name.c_str(),
                                                   dtype.c_str()));
  }
  template <class T>
  Array variable(const std::string& name) const {
    return variable(name, dtype_of<T>());
  }

private:
  std::shared_ptr<outspan_module> handle_;
};

/// Copies of it are the same context. It ends at `close`, or when they, its arrays and its kernels have gone.
class Context {
public:
  /// Takes over the handle.
  explicit Context(outspan_context* handle) : handle_(handle, outspan_context_release) {}
  outspan_context* handle() const { return handle_.get(); }

  /// An empty signature is none.
  Kernel buildkernel(const std::string& source, const std::string& name, const std::string& signature = "",
                     const std::vector<std::string>& options = {}, const Strings& headers = {}) const {
    return Kernel(detail::built<outspan_kernel*>(outspan_buildkernel, handle(), source, options, headers,
                                                 name.c_str(),
                                                 signature.empty() ? nullptr : signature.c_str()));
  }
  Module buildmodule(const std::string& source, const std::vector<std::string>& options = {},
                     const Strings& headers = {}) const {
    return Module(detail::built<outspan_module*>(outspan_buildmodule, handle(), source, options, headers));
  }
  /// From a file of PTX, a cubin or a fatbin.
  Kernel bindkernel(const std::string& path, const std::string& name,
                    const std::string& signature = "") const {
    return Kernel(detail::result_of<outspan_kernel*>(outspan_bindkernel, handle(), path.c_str(), name.c_str(),
                                                     signature.empty() ? nullptr : signature.c_str()));
  }

  Array zeros(const Shape& shape, const std::string& dtype) const {
    return Array(detail::result_of<outspan_array*>(outspan_zeros, handle(), dtype.c_str(), shape.data(),
                                                   shape.size()));
  }
  template <class T>
  Array zeros(const Shape& shape) const {
    return zeros(shape, dtype_of<T>());
  }
  template <class T>
  Array array(const std::vector<T>& elements) const {
    auto result = zeros<T>({elements.size()});
    result.write(elements);
    return result;
  }
  /// A .npy file, or a raw one if there is a dtype. An empty shape runs to the end of the file.
  Array load(const std::string& path, const std::string& dtype = "", const Shape& shape = {},
             std::uint64_t offset = 0) const {
    return Array(detail::result_of<outspan_array*>(
        outspan_load, handle(), path.c_str(), dtype.empty() ? nullptr : dtype.c_str(),
        shape.empty() ? nullptr : shape.data(), shape.size(), offset));
  }

  void sync() const { detail::check(outspan_sync(handle())); }
  void close() const { detail::check(outspan_close(handle())); }
  std::string stats_json() const { return detail::taken(detail::result_of<char*>(outspan_stats, handle())); }
  std::uint64_t counter(const std::string& name) const {
    return detail::result_of<std::uint64_t>(outspan_counter, handle(), name.c_str());
  }

private:
  std::shared_ptr<outspan_context> handle_;
};

inline Context connect(const Strings& options = {}) {
  const auto pairs = detail::pairs_of(options);
  return Context(detail::result_of<outspan_context*>(outspan_connect, pairs.data(), pairs.size()));
}

}  // namespace v1
}  // namespace outspan
