#pragma once
#include <string>
#include <vector>

#include "ptx/program.hpp"
#include "ptx/variables.hpp"

namespace outspan::ptx {

/// All that a worker needs to run a kernel and to describe its faults.
struct Image {
  std::string name;   ///< As the user wrote it.
  std::string entry;  ///< Its symbol in the PTX.
  std::string text;
  bool is_binary = false;  ///< `text` is a cubin or a fatbin, which only a GPU can read.
  std::vector<bool> is_pointer;
  std::vector<std::string> labels;   ///< For messages: "'x'" or "argument 2", for each parameter.
  std::vector<ParameterSlot> slots;  ///< Only for a binary.
  /// The symbols of the variables that are arrays. Each is a pointer parameter, after the kernel's own.
  std::vector<std::string> variables;
  bool prints = false;

  Module module() const { return with_variables_as_parameters(parse(text), entry, variables); }
  /// The same in every process, site ids included.
  Program program() const { return build_program(module(), entry, is_pointer); }
};

}  // namespace outspan::ptx
