#include "compile/selection.hpp"

#include <algorithm>
#include <utility>

namespace outspan {
namespace {

using Kind = Construct::Kind;
using Fate = Selection::Fate;

bool shares_any(const Names& few, const Names& many) {
  return std::ranges::any_of(few, [&](const auto& name) { return many.contains(name); });
}

/// Whether `more` had anything new.
bool add_all(const Names& more, Names& names) {
  const auto before = names.size();
  names.insert(more.begin(), more.end());
  return names.size() > before;
}

bool is_device_only(const Construct& construct) { return construct.is_device && !construct.is_host; }

}  // namespace

Selection::Selection(const TranslationUnit& unit, const std::vector<std::string>& expressions, bool wants_all,
                     bool is_device_default)
    : unit_(unit), wants_all_(wants_all), is_device_default_(is_device_default) {
  for (const auto& expression : expressions) add_words(tokens_of(expression).code, roots_);
  for (const auto& file : unit.files()) {
    if (file.outline.constructs.empty()) add_words(file.tokens.code, roots_);
    add_entries(file);
  }
  unit.macros().expand(roots_);

  Names defined;
  for (const auto& entry : entries_) {
    const auto& construct = *entry.construct;
    if (construct.kind != Kind::Function) continue;
    if (construct.is_device || construct.is_constant) add_all(construct.names, device_functions_);
    if (construct.is_device && entry.owner == nullptr)
      add_all(construct.names, construct.has_body() ? defined : only_prototyped_);
  }
  for (const auto& name : defined) only_prototyped_.erase(name);
  choose();
}

void Selection::add_entries(const SourceFile& file) {
  const auto& constructs = file.outline.constructs;
  const auto tokens = [&](std::size_t begin, std::size_t end) {
    return std::span(file.tokens.code).subspan(begin, end - begin);
  };
  const auto first = entries_.size();
  for (std::size_t i = 0; i < constructs.size(); ++i) {
    const auto& construct = constructs[i];
    auto& entry = entries_.emplace_back(Entry{&file, &construct});
    if (construct.owner) entry.owner = &entries_[first + *construct.owner];
    auto from = construct.begin;
    for (auto member = i + 1; member < constructs.size() && constructs[member].owner == i; ++member) {
      add_words(tokens(from, constructs[member].begin), entry.head);
      from = constructs[member].end;
    }
    add_words(tokens(from, std::max(from, construct.body)), entry.head);
    unit_.macros().expand(entry.head);
    entry.body = unit_.macros().words_in(tokens(construct.body, construct.end));
  }
}

/// A function without annotation that device code may call. Any other stays out even where its name is used:
/// NVRTC would let a host's `min` or `rsqrt` replace CUDA's.
bool Selection::is_helper(const Entry& entry) const {
  const auto& construct = *entry.construct;
  if (is_device_default_ || construct.is_constant || entry.owner != nullptr) return true;
  if (construct.is_inline && (construct.is_qualified || shares_any(construct.names, restored_))) return true;
  const bool is_declared_elsewhere = construct.is_qualified || construct.is_specialisation;
  return shares_any(construct.names, is_declared_elsewhere ? device_functions_ : only_prototyped_);
}

bool Selection::is_for_host(const Entry& entry) const {
  const auto& construct = *entry.construct;
  if (construct.is_device) return false;
  if (construct.kind == Kind::Function) return !is_helper(entry);
  return construct.kind == Kind::Variable && !construct.is_constant && !is_device_default_;
}

bool Selection::declares(const std::string& name) const {
  return unit_.macros().has(name) || std::ranges::any_of(entries_, [&](const Entry& entry) {
           return entry.construct->names.contains(name);
         });
}

bool Selection::has_host_variable(const std::string& name) const {
  return std::ranges::any_of(entries_, [&](const Entry& entry) {
    return entry.construct->kind == Kind::Variable && is_for_host(entry) &&
           entry.construct->names.contains(name);
  });
}

Fate Selection::fate_among(const Entry& entry, const Names& reached, bool only_needed) const {
  const auto& construct = *entry.construct;
  if (is_for_host(entry)) return Fate::Dropped;
  if (entry.owner != nullptr && (only_needed ? !entry.owner->is_needed : entry.owner->fate == Fate::Dropped))
    return Fate::Dropped;
  const bool is_unnamed = construct.names.contains(kOperator) || (construct.is_implicit && construct.owner);
  const bool is_asked_for =
      construct.is_device && (construct.kind == Kind::Other ||
                              (wants_all_ && (construct.is_kernel || construct.kind != Kind::Function)));
  if (is_unnamed || is_asked_for || shares_any(construct.names, reached)) return entry.at_best;
  if (only_needed || construct.is_kernel) return Fate::Dropped;
  // CUDA's headers may use these, which no word of the user's shows.
  const bool is_callable = construct.is_device || (construct.kind == Kind::Function && construct.is_constant);
  if (is_callable || construct.kind == Kind::Other ||
      (construct.kind == Kind::Type && construct.is_specialisation) ||
      (is_device_default_ && construct.kind != Kind::Type))
    return entry.at_best;
  return entry.owner != nullptr ? std::max(entry.at_best, Fate::Declared) : Fate::Dropped;
}

template <class Record>
Names Selection::reach(bool only_needed, Record record) {
  auto reached = roots_;
  std::vector fates(entries_.size(), Fate::Dropped);
  for (bool has_grown = true; std::exchange(has_grown, false);) {
    for (std::size_t i = 0; i < entries_.size(); ++i) {
      auto& entry = entries_[i];
      const auto fate = fate_among(entry, reached, only_needed);
      record(entry, fate);
      if (std::exchange(fates[i], fate) == fate) continue;
      has_grown = true;
      add_all(entry.head, reached);
      if (fate == Fate::Kept) add_all(entry.body, reached);
    }
  }
  return reached;
}

void Selection::choose() {
  mentioned_ = reach(false, [](Entry& entry, Fate fate) { entry.fate = fate; });
  needed_ = reach(true, [](Entry& entry, Fate fate) { entry.is_needed = fate != Fate::Dropped; });
}

bool Selection::restore(const std::string& name) {
  if (!restored_.insert(name).second) return false;
  const auto would_change = [&](const Entry& entry) {
    return entry.construct->names.contains(name) && entry.fate != Fate::Kept && entry.errors.empty() &&
           !is_for_host(entry);
  };
  if (std::ranges::none_of(entries_, would_change)) return false;
  roots_.insert(name);
  // What was forgiven for lack of it, or as not needed, is judged again.
  for (auto& entry : entries_) entry.at_best = Fate::Kept, entry.errors.clear();
  choose();
  return true;
}

bool Selection::restore_overloads(const Diagnostic& error) {
  const auto is_strict = [](const Entry* entry) { return entry->is_needed && entry->construct->is_device; };
  if (std::ranges::none_of(entries_at(error.places.front()), is_strict)) return false;
  auto words = unit_.macros().words_in(tokens_of(error.text).code);
  if (error.says("operator") || error.says("must have")) words.emplace(kOperator);
  bool has_changed = false;
  for (const auto& entry : entries_) {
    const auto& construct = *entry.construct;
    if (construct.is_inline && is_for_host(entry) && shares_any(construct.names, words))
      has_changed = restore(*construct.names.begin()) || has_changed;
  }
  return has_changed;
}

/// The innermost that NVRTC saw on that line.
std::vector<Selection::Entry*> Selection::entries_at(const SourceLine& place) {
  std::vector<Entry*> found;
  for (auto& entry : entries_) {
    const auto& construct = *entry.construct;
    const auto last =
        entry.fate == Fate::Kept ? construct.end - 1 : std::min(construct.body, construct.end - 1);
    if (entry.fate == Fate::Dropped || entry.file->name != place.file || place.line < entry.line() ||
        place.line > entry.line_of(last))
      continue;
    std::erase(found, entry.owner);
    found.push_back(&entry);
  }
  return found;
}

std::optional<Fate> Selection::mercy_for(const Entry& entry, const Diagnostic& error,
                                         const SourceLine& place) const {
  const auto& construct = *entry.construct;
  if (construct.kind == Kind::Other)
    return construct.is_device || error.says("static assert") ? std::nullopt : std::optional(Fate::Dropped);
  if (entry.is_needed && is_device_only(construct) && (wants_all_ || construct.kind == Kind::Function))
    return std::nullopt;
  if (construct.kind == Kind::Function) {
    if (entry.fate == Fate::Kept && construct.has_body() && place.line >= entry.line_of(construct.body))
      return Fate::Declared;
    // Without it, a call might go to another overload, or a class lose its table of virtual functions.
    const bool matters = construct.is_virtual && entry.owner != nullptr
                             ? entry.owner->is_needed
                             : entry.is_needed && (construct.is_device || construct.is_constant ||
                                                   construct.is_specialisation);
    return matters ? std::nullopt : std::optional(Fate::Dropped);
  }
  if (!entry.is_needed) return Fate::Dropped;
  // Its name may just be that of a kernel's variable. If not, NVRTC will miss it, unless something else has
  // it.
  const auto is_namesake = [&](const Entry& other) {
    return &other != &entry && other.fate != Fate::Dropped && other.owner == nullptr &&
           shares_any(construct.names, other.construct->names);
  };
  const bool clashes = error.says("already") || error.says("redeclar") || error.says("incompatible");
  if (clashes || error.places.size() > 1 || construct.is_specialisation ||
      std::ranges::any_of(entries_, is_namesake))
    return std::nullopt;
  return Fate::Dropped;
}

bool Selection::forgive(std::span<const Diagnostic> errors) {
  const auto forgive_one = [&](const Diagnostic& error, bool is_needed) {
    bool is_forgiven = false;
    for (const auto& place : error.places) {
      for (auto* entry : entries_at(place)) {
        const auto fate = entry->is_needed == is_needed ? mercy_for(*entry, error, place) : std::nullopt;
        if (!fate) continue;
        entry->at_best = std::max(entry->at_best, *fate);
        entry->errors += error.text;
        is_forgiven = true;
      }
      if (is_forgiven) break;
    }
    return is_forgiven;
  };
  // An error in what is needed may only follow from one in what is not.
  for (const bool is_needed : {false, true}) {
    bool has_changed = false;
    for (const auto& error : errors) has_changed = forgive_one(error, is_needed) || has_changed;
    if (!has_changed) continue;
    choose();
    return true;
  }
  return false;
}

}  // namespace outspan
