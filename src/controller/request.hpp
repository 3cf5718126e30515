#pragma once
#include "controller/context.hpp"

namespace outspan {

/// The program's view of some errands. They go on even if it is dropped.
class Request {
public:
  /// `let_go` keeps the errands from touching what is the program's, and may be called more than once.
  explicit Request(
      std::shared_ptr<Context> context, std::function<void()> let_go = [] {})
      : context_(std::move(context)), let_go_(std::move(let_go)) {}

  void add(std::shared_ptr<Errand> errand) { errands_.push_back(std::move(errand)); }

  /// Returns whether all are over. Then it throws their first failure, as `wait` does.
  bool test() const;
  void wait() const { await(), test(); }
  /// Waits, but leaves any failure to be asked for.
  void await() const;
  /// Unless it is too late, a save leaves the old file, and a get its buffer.
  void give_up() const { let_go_(); }

private:
  std::shared_ptr<Context> context_;
  std::function<void()> let_go_;
  std::vector<std::shared_ptr<Errand>> errands_;
};

}  // namespace outspan
