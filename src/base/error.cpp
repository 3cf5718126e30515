#include "base/error.hpp"

#include <new>

namespace outspan {

Failure current_failure() {
  try {
    throw;
  } catch (const Error& error) {
    return {error.kind(), error.what()};
  } catch (const std::bad_alloc&) {
    return {ErrorKind::Capacity, "A process ran out of memory. Free some arrays, or raise its memory limit."};
  } catch (const std::exception& error) {
    return {ErrorKind::Internal, std::string("A fault in Outspan itself; please report it: ") + error.what()};
  }
}

}  // namespace outspan
