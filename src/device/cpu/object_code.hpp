#pragma once
#include "device/cpu/scheduler.hpp"
#include "ptx/image.hpp"

namespace outspan::cpu {

/// A compiled kernel that is yet to be linked.
struct ObjectCode {
  std::string file;                  ///< It holds no address of any process.
  std::vector<const void*> imports;  ///< What its symbols stand for in this one; see Builder::address_of.
  Schedule schedule;
};

/// What `compile` gives, or gave to any process when all that it depends on was the same.
ObjectCode through_cache(const ptx::Image& image, const std::string& variant, const ptx::Program& program,
                         const Specialisation& specialisation, const std::function<ObjectCode()>& compile);

}  // namespace outspan::cpu
