#pragma once
#include "compile/diagnostics.hpp"
#include "compile/translation_unit.hpp"

namespace outspan {

/// Decides which declarations NVRTC gets to see, since it refuses host code.
///
/// Leaving one out must never make the rest mean something else. So whatever can be used without being named
/// (overloads for the device, operators, specialisations, data members) stays, and where NVRTC rejects a
/// function, it loses its body before its declaration. A wrong guess then ends in an error, not in an answer.
class Selection {
public:
  enum class Fate : std::uint8_t { Kept, Declared, Dropped };

  struct Entry {
    const SourceFile* file = nullptr;
    const Construct* construct = nullptr;
    const Entry* owner = nullptr;
    Names head, body;  ///< The words, with macros expanded. A class's lack those of its functions.
    Fate fate = Fate::Dropped;
    bool is_needed = false;     ///< The kernels that were asked for reach it, by name.
    Fate at_best = Fate::Kept;  ///< Lowered when NVRTC rejects it,
    std::string errors;         ///< with these.

    std::uint32_t line_of(std::size_t token) const { return file->tokens.code[token].line; }
    std::uint32_t line() const { return line_of(construct->begin); }
  };

  /// With `wants_all`, every kernel and every variable of the device is asked for too.
  Selection(const TranslationUnit& unit, const std::vector<std::string>& expressions, bool wants_all,
            bool is_device_default);

  const TranslationUnit& unit() const { return unit_; }
  const std::deque<Entry>& entries() const { return entries_; }
  /// The words in all that is kept, and those that the kernels which were asked for reach.
  const Names& mentioned() const { return mentioned_; }
  const Names& needed() const { return needed_; }
  /// Whether a function or a variable is certainly the host's alone.
  bool is_for_host(const Entry& entry) const;
  /// Whether the source does, under any condition, be it as a macro.
  bool declares(const std::string& name) const;
  bool has_host_variable(const std::string& name) const;

  /// For a name that NVRTC missed: keeps what has it, even an inline function without annotation. Each of
  /// these three returns whether anything changed.
  bool restore(const std::string& name);
  /// Keeps the inline functions without annotation that device code with this error may have meant.
  bool restore_overloads(const Diagnostic& error);
  /// Leaves out what has these errors, where that is safe.
  bool forgive(std::span<const Diagnostic> errors);

private:
  void add_entries(const SourceFile& file);
  bool is_helper(const Entry& entry) const;
  Fate fate_among(const Entry& entry, const Names& reached, bool only_needed) const;
  template <class Record>
  Names reach(bool only_needed, Record record);
  void choose();
  std::vector<Entry*> entries_at(const SourceLine& place);
  std::optional<Fate> mercy_for(const Entry& entry, const Diagnostic& error, const SourceLine& place) const;

  const TranslationUnit& unit_;
  const bool wants_all_, is_device_default_;
  std::deque<Entry> entries_;
  Names roots_, restored_;
  Names device_functions_;  // with those that are constexpr
  Names only_prototyped_;   // annotated for the device where they are declared, but nowhere defined so
  Names mentioned_, needed_;
};

}  // namespace outspan
