// The runtimes that a problem is given to. Each works on its own copy of the arrays.
#pragma once
#include "problem.hpp"

namespace outspan::bench {

/// A problem, compiled and loaded.
class Side {
public:
  virtual ~Side() = default;
  /// Returns when all the launches have finished.
  virtual void run(int launches) = 0;
  virtual Numbers result() = 0;
};

class Runtime {
public:
  virtual ~Runtime() = default;
  /// The side must not outlive the runtime.
  virtual std::unique_ptr<Side> load(const Problem& problem) = 0;
};

std::unique_ptr<Runtime> open_outspan(unsigned threads);
/// `loader` is a libOpenCL that knows of PoCL. It can be opened once in a process.
std::unique_ptr<Runtime> open_pocl(const std::string& loader, unsigned threads);

}  // namespace outspan::bench
