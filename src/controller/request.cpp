#include "controller/request.hpp"

namespace outspan {

bool Request::test() const {
  try {
    if (!context_->test(errands_)) return false;
  } catch (const Error&) {
    if (!context_->is_inherited()) give_up();
    throw;
  }
  give_up();
  return true;
}

void Request::await() const {
  try {
    for (const auto& errand : errands_) context_->await(*errand);
  } catch (const ArgumentError&) {  // NOLINT(bugprone-empty-catch): `test` tells why the context is no use
  }
}

}  // namespace outspan
