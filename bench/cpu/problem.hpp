// What a case of the benchmark is made of.
#pragma once
#include <algorithm>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/launch.hpp"
#include "base/pages.hpp"

namespace outspan::bench {

/// An array of floats or of 32-bit integers, in huge pages. Copies of it are the same array.
class Numbers {
public:
  template <class Generator>
  Numbers(std::size_t count, Generator next) : Numbers(count, std::is_same_v<decltype(next()), float>) {
    std::generate_n(data<decltype(next())>(), count, next);
  }
  static Numbers float_zeros(std::size_t count) { return {count, true}; }
  static Numbers int_zeros(std::size_t count) { return {count, false}; }
  /// -1, 0 and 1, so that every order of adding them is exact.
  static Numbers small(std::size_t count) {
    return {count, [] { return static_cast<float>(random() % 3) - 1; }};
  }
  static Numbers between(std::size_t count, float low, float high) {
    return {count, [=] { return low + (high - low) * static_cast<float>(random()) / (1 << 24); }};
  }
  /// 24 bits, and the same sequence in every run.
  static int random() {
    static std::uint64_t state = 0;
    return static_cast<int>((state = state * 6364136223846793005U + 1442695040888963407U) >> 40);
  }

  Numbers copy() const {
    Numbers twin(count_, is_float_);
    std::copy_n(data<std::byte>(), bytes(), twin.data<std::byte>());
    return twin;
  }
  template <class T = float>
  T* data() const {
    return reinterpret_cast<T*>(pages_->data());
  }
  double operator[](std::size_t i) const {
    return is_float_ ? double{data()[i]} : static_cast<double>(data<int>()[i]);
  }
  std::size_t size() const { return count_; }
  std::size_t bytes() const { return count_ * sizeof(float); }
  bool is_float() const { return is_float_; }

private:
  Numbers(std::size_t count, bool is_float)
      : count_(count), is_float_(is_float), pages_(std::make_shared<Pages>(Pages::anonymous(bytes()))) {}

  std::size_t count_;
  bool is_float_;
  std::shared_ptr<Pages> pages_;
};

using Argument = std::variant<Numbers, int, float>;

struct Problem {
  std::string source;  ///< CUDA C++, with one kernel.
  Dim3 grid, block;
  std::vector<Argument> arguments;  ///< The first is the result.
  std::function<void()> native;     ///< Works in the arrays of `arguments`, on OpenMP's threads.

  double tolerance = 0;  ///< For each element, as a share of the largest.
  double outliers = 0;   ///< The share of elements that may exceed it.
  std::string portable;  ///< What OpenCL gets, if it lacks something that `source` uses.

  const Numbers& result() const { return std::get<Numbers>(arguments.front()); }
};

struct Case {
  enum class Kind : std::uint8_t {
    kOrdinary,
    kComputeBound,    ///< Also run on one thread and on two.
    kSecondBaseline,  ///< The previous case's kernel against other C++. It is not in the means.
  };
  std::string name;
  std::optional<double> target;  ///< For Outspan's time over the native loop's.
  std::function<Problem()> make;
  Kind kind = Kind::kOrdinary;
};

std::vector<Case> streaming_cases();
std::vector<Case> reduction_cases();
std::vector<Case> matrix_cases();
std::vector<Case> arithmetic_cases();

}  // namespace outspan::bench
