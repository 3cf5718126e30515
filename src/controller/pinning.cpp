// How a context keeps mapped bytes in its own memory, and keeps its workers away from them.
#include <fmt/format.h>

#include "controller/context.hpp"

namespace outspan {

std::pair<OpenMappings::Id, std::shared_ptr<window::Aperture>> Context::map(const OpenMappings::Entry& wanted,
                                                                            const Check& check) {
  const auto& [array, footprint] = wanted;
  auto lock = enter();
  tend_record(lock);
  while (true) {
    const auto operation = add(lock, [&](Planner& planner) {
      check();
      preserve(wanted.array, wanted.footprint.writes, true);
      // If it fails, nothing has been written, so nothing is spoilt.
      return Operation{planner.pin(wanted.array, wanted.footprint, true).steps,
                       {{wanted.array, {.reads = wanted.footprint.reads}}}};
    });
    const auto id = mappings_.add(wanted);
    dispatcher_.hold(operation);
    advance();
    std::shared_ptr<window::Aperture> aperture;
    const auto leave = [&] {
      if (is_closed_) return;
      if (!aperture) planner_.unpin(id->array, id->footprint), mappings_.remove(id);
      dispatcher_.release(operation);
      advance();
    };
    try {
      wait(lock, [&] { return dispatcher_.is_due(operation); });
      // A recovery cannot make a mapped array afresh, so it goes first.
      if (!is_recovering_) {
        ledger_.check(operation);
        aperture = home_->open_aperture(array, {footprint.reads.hull(), !footprint.writes.empty()});
        record_.note_read(array);
        record_.note_write(array, footprint.writes);
      }
    } catch (...) {
      leave();
      throw;
    }
    leave();
    if (aperture) return {id, aperture};
  }
}

/// The bytes count as written only now, as copies of them may have been taken meanwhile.
void Context::unmap(OpenMappings::Id id) noexcept {
  discard([this, id] {
    const auto& [array, footprint] = *id;
    if (!footprint.writes.empty()) {
      preserve(array, footprint.writes, true);
      dispatcher_.add(planner_.rewrite_pinned(array, footprint.writes));
      record_.note_write(array, footprint.writes);
    }
    planner_.unpin(array, footprint);
    mappings_.remove(id);
  });
}

bool Context::meets_mapping(ArrayId array, const ArrayFootprint& footprint) {
  const auto lock = enter();
  return mappings_.in_conflict(array, footprint) != nullptr;
}

void Context::refuse_mapped(const Effects& effects, std::string_view subject) const {
  for (const auto& [array, footprint] : effects) {
    const auto* mapping = mappings_.in_conflict(array, footprint);
    if (mapping == nullptr) continue;
    const auto bytes = mapping->footprint.reads.hull();
    const bool writes = footprint.writes.overlaps(mapping->footprint.reads);
    throw ArgumentError(
        fmt::format("{} would {} {}, whose bytes {} to {} are mapped{}. End the mapping first, or use a "
                    "slice outside it.",
                    subject, writes ? "write" : "read", names_.at(array), bytes.begin, bytes.end,
                    mapping->footprint.writes.empty() ? "" : " for writing"));
  }
}

}  // namespace outspan
