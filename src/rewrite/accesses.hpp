#pragma once
#include "rewrite/listing.hpp"

namespace outspan::rewrite {

/// What the analysis knows of the kernel that is being printed.
struct Knowledge {
  const ptx::Program& model;
  const ptx::Variant& variant;
  const std::vector<bool>& is_pointer;
};

/// Prints what comes before an instruction that touches memory, and the ways in which a thread stops.
class AccessPrinter {
public:
  AccessPrinter(Listing& listing, const Knowledge& known) : listing_(listing), known_(known) {}

  /// A value in a register.
  struct Number {
    std::string name;
    unsigned bits = 64;
  };

  /// The variable that holds a space.
  std::string start_of(ptx::Space space, bool is_in_bank = false);

  /// Given the address as rebase_accesses left it, prints the checks and returns the device's address.
  /// It may change the state space that the instruction names.
  std::string translate(ptx::NativeInstruction& instruction, const Number& address);

  /// Registers of 64 bits.
  struct Stretch {
    std::string start;  ///< A generic address.
    std::string bytes;
  };
  /// From a logical address to the end of the space or the parameter's array that it lies in; empty if there
  /// is none. The device must have all of those arrays.
  Stretch rest_from(const std::string& logical, const std::vector<std::uint32_t>& parameters,
                    bool includes_constants = false);

  /// Records the fault `code` (see FaultRecord), and ends the thread.
  void stop(std::uint32_t code, std::string_view address);
  /// Ends the thread if another has stopped, which may be the one that it is waiting for.
  void stop_with_others();
  /// Call once, after all else.
  void finish();

private:
  std::string size_of(ptx::Space space, std::uint32_t parameter, unsigned bits);
  std::string generic_address(ptx::Space space, std::uint32_t parameter, const Number& offset);
  std::string is_inside(ptx::Space space, std::uint32_t parameter, const Number& offset, std::uint64_t bytes);
  std::string logical_start(ptx::Space space, std::uint32_t parameter);
  std::string in_space(ptx::Space space, const Number& offset, ptx::NativeInstruction& instruction);
  std::string search(const ptx::Site& site, const std::string& logical, std::uint64_t bytes, bool is_global);
  std::string packed(const std::string& address, std::uint32_t slice);
  std::string explain_later(const ptx::NativeInstruction& instruction, const Number& address);

  Listing& listing_;
  const Knowledge& known_;
  std::string fault_label_, fault_code_, fault_address_;
};

}  // namespace outspan::rewrite
