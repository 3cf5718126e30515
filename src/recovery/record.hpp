#pragma once
#include <deque>
#include <set>
#include <variant>

#include "plan/planner.hpp"
#include "recovery/vault.hpp"
#include "storage/storage.hpp"

namespace outspan {

class Launcher;

inline constexpr ByteRange kWholeArray{0, kLargestArray};

/// What it takes to compute the arrays again: their contents at the last checkpoint, and all that has been
/// done to them since. It moves no bytes itself.
///
/// What the program has written is safe in the controller's memory, so it stays *in place* until something is
/// about to overwrite it. Only then is it copied. An array whose copy cannot be had is *abandoned* until the
/// next checkpoint.
class Record {
public:
  /// Some bytes of one array at one moment: the copies in their order, and then those that are in place.
  struct Image {
    struct Part {
      Vault::CopyPtr copy;
      Region current;  ///< What no later part hides.
    };
    std::vector<Part> parts;
    Region in_place;

    bool is_whole() const {
      return std::ranges::all_of(parts, [](const Part& part) { return part.copy->is_whole(); });
    }
  };
  using ImagePtr = std::shared_ptr<Image>;

  /// The file that an array was loaded from, which this does not keep open.
  struct Origin {
    std::weak_ptr<const StoredArray> source;
    std::filesystem::path path;
    std::string stamp;
    FileLayout layout;

    /// Null if it has gone or changed.
    FileSource open() const;
  };
  struct Birth {
    std::uint64_t bytes = 0, base = 0;
    std::optional<Origin> origin;  ///< Otherwise it starts as zeroes.
  };

  struct Use {
    ArrayId array{};
    bool writes = false;
  };
  /// Launches in a row. Each is one of `links`, with parameters of its own.
  struct Calls {
    struct Link {
      std::shared_ptr<Launcher> launcher;
      Launch launch;
    };
    std::uint64_t first_number = 0;
    std::vector<Link> links;
    Bytes order;       ///< The link of each.
    Bytes parameters;  ///< Of each, end to end.
  };
  struct Deed {
    std::function<void()> redo;
    /// For one that leaves its mark outside the arrays, such as a save: whether that is still to come.
    std::function<bool()> is_owed;
    std::uint64_t kept_bytes = 0;  ///< About what `redo` holds.
  };
  struct Entry {
    std::vector<Use> uses;
    std::variant<Calls, ImagePtr, Deed> action;  ///< An image is what the program wrote.
  };

  /// Starts copying bytes as they are at this point of the program. Gives nothing if that is not to be had.
  using Copier = std::function<std::optional<std::vector<Vault::CopyPtr>>(ArrayId, const Region&)>;

  /// One that is off abandons every array, and holds no entries.
  explicit Record(bool is_on) : is_on_(is_on) {}

  void add_array(ArrayId array, std::uint64_t bytes, std::uint64_t base, const FileSource& source);
  /// Call `preserve` for all of it first.
  void free_array(ArrayId array);
  /// With `for_good`, no checkpoint takes it up again.
  void abandon(ArrayId array, bool for_good = false);

  /// What the program has written stays sound in the controller's memory, even if a loss spoils it. From this
  /// call on that may not hold for the array, and `doubtful` gives its bytes that are in place.
  void doubt(ArrayId array) { arrays_.at(array).is_doubtful = true; }
  Region doubtful(ArrayId array) const;

  /// How many bytes `preserve` would copy for all of the array.
  std::uint64_t bytes_in_use(ArrayId array) const;
  /// Must come before an operation that writes the array is planned. What the program itself overwrites needs
  /// no copy unless an entry or a checkpoint has come since it was written.
  void preserve(ArrayId array, const Region& written, bool is_by_program, const Copier& copier);
  void note_write(ArrayId array, const Region& bytes);
  /// The program sees some of the array.
  void note_read(ArrayId array);
  /// `effects` need hold only what it may really write. Unless it `is_repeatable`, a second run may give
  /// another result.
  void add(Entry entry, const Effects& effects, bool is_repeatable = true);
  /// For a launch of a Chain, which writes nothing new. It joins the latest entry if that has its link
  /// already, which takes no allocation. Otherwise it returns false.
  bool add_repeat(const Launcher& launcher, const Launch& launch);
  /// The same as `add` for one such launch, but it joins the latest entry if it can.
  void add_link(Entry entry, bool is_repeatable);

  /// In entries, of which several repeats make one.
  std::size_t size() const { return entries_.size() + repeats_ / kRepeatsAnEntry; }
  /// Of the copies that only the entries need.
  std::uint64_t copied_bytes() const { return copied_bytes_; }

  // checkpoints.cpp
  /// What a checkpoint would have to copy.
  std::map<ArrayId, Region> changes() const;
  bool has_checkpoint() const { return checkpoint_.has_value(); }
  /// Without a copier, the changes must be in the controller's memory, and stay in place.
  void start_checkpoint(const Copier& copier);
  /// Call when its copies have been taken, and all before it has concluded. Forgets the entries before it.
  void finish_checkpoint(const std::function<bool(ArrayId)>& is_spoilt);
  void drop_checkpoint();

  // replay.cpp
  struct Replay {
    std::set<ArrayId>
        arrays;  ///< To make afresh, from their births and their images. Some may have been freed.
    std::map<ArrayId, FileSource> sources;
    std::vector<const Entry*> entries;
  };
  /// As much as is possible of restoring these arrays, these launches and the deeds that are owed. It holds
  /// until the record changes. No checkpoint may be under way. No `hopeless` array is made afresh.
  Replay replay(const std::set<ArrayId>& spoilt, const std::set<std::uint64_t>& launches,
                std::set<ArrayId> hopeless);
  const Region& in_place(ArrayId array) const { return arrays_.at(array).in_place; }
  const Birth& birth(ArrayId array) const { return arrays_.at(array).birth; }
  const Image& image(ArrayId array) const { return *arrays_.at(array).image; }
  bool is_freed(ArrayId array) const { return arrays_.at(array).is_freed; }

private:
  static constexpr std::size_t kRepeatsAnEntry = 8;

  struct History {
    Birth birth;
    ImagePtr image = std::make_shared<Image>();  // at the checkpoint
    std::vector<ImagePtr> with_bytes_in_place;
    Region in_place;          // of all those
    Region fresh;             // written by the program since the last entry that uses the array
    Region changed, written;  // by entries since the checkpoint, and by anything ever
    /// Positions count entries from the context's start. Those from these on neither use nor write the array.
    std::uint64_t used_until = 0, written_until = 0;
    std::uint64_t first_checkpoint = 0;  // from which its history is whole
    bool is_freed = false, is_abandoned = false, is_abandoned_for_good = false, is_doubtful = false;
  };
  struct Checkpoint {
    std::uint64_t position = 0, copied_bytes = 0, repeats = 0;
    std::map<ArrayId, ImagePtr> images;
    std::map<ArrayId, Region> changes;
    /// These are no longer chancy if it finishes.
    std::set<ArrayId> rests_on_chance;
    bool was_chance_seen = false;
  };

  std::uint64_t position() const { return first_position_ + entries_.size(); }
  /// Gives what the program has written an entry.
  void enter_fresh(ArrayId array, History& history);
  Calls* open_calls();
  void merge(ArrayId array, const ImagePtr& later);
  std::vector<ArrayId> needs_of(std::size_t index, const std::set<ArrayId>& spoilt) const;

  bool is_on_;
  std::map<ArrayId, History> arrays_;
  std::set<ArrayId> changed_, freed_;
  /// The arrays that rest on a launch that is not repeatable.
  std::set<ArrayId> chancy_;
  std::deque<Entry> entries_;
  std::uint64_t first_position_ = 0, copied_bytes_ = 0, repeats_ = 0, started_checkpoints_ = 0,
                last_checkpoint_ = 0;
  std::optional<Checkpoint> checkpoint_;
};

}  // namespace outspan
