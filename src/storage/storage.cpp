#include "storage/storage.hpp"

#include "base/host_copies.hpp"

namespace outspan {

void Storage::add(ArrayId array, std::shared_ptr<const Pages> pages, FileSource source) {
  const auto bytes = source ? bytes_of(source->layout().type.dtype, source->layout().shape) : 0;
  const std::scoped_lock lock(mutex_);
  arrays_[array] = std::make_shared<Entry>(Entry{std::move(pages), std::move(source), bytes});
}

void Storage::remove(ArrayId array) {
  spill_.release(array);
  std::unique_lock lock(mutex_);
  const auto removed = arrays_.extract(array);
  lock.unlock();
}

void Storage::add_output(step::FileId id, std::shared_ptr<const OutputFile> file,
                         std::function<void()> finish) {
  const std::scoped_lock lock(mutex_);
  outputs_[id] = {std::move(file), std::move(finish)};
}

/// Only a worker that could not map an array lacks it.
std::shared_ptr<Storage::Entry> Storage::entry(ArrayId array) const {
  const std::scoped_lock lock(mutex_);
  const auto found = arrays_.find(array);
  if (found != arrays_.end()) return found->second;
  throw CapacityError("An array could not be mapped. Free some, or raise `ulimit -v` and vm.max_map_count.");
}

void Storage::in_parallel(std::uint64_t count, std::function<void(std::uint64_t)> work,
                          Completion completion) {
  const auto failure = std::make_shared<std::optional<Failure>>();
  auto attempt = [this, count, failure, work = std::move(work)](std::uint64_t index) {
    try {
      if (index < count) work(index);
    } catch (...) {
      const std::scoped_lock lock(mutex_);
      *failure = current_failure();
    }
  };
  const std::scoped_lock lock(mutex_);
  if (!threads_) threads_.emplace(kThreads);
  threads_->submit(std::max<std::uint64_t>(count, 1), std::move(attempt),
                   [failure, completion = std::move(completion)] { completion(*failure); });
}

void Storage::start(std::function<void()> work, Completion completion) {
  in_parallel(1, [work = std::move(work)](std::uint64_t) { work(); }, std::move(completion));
}

void Storage::for_each(const std::vector<ByteRange>& ranges, std::function<void(ByteRange)> work,
                       Completion completion) {
  const auto chunks = in_chunks(ranges);
  in_parallel(
      chunks.size(), [chunks, work = std::move(work)](std::uint64_t index) { work(chunks[index]); },
      std::move(completion));
}

void Storage::start(const step::Occupy& order, Completion completion) {
  if (order.is_sparse)
    return start([this, id = order.array] { pages(id)->avoid_huge_pages(); }, std::move(completion));
  for_each(
      order.huge_pages, [this, id = order.array](ByteRange range) { pages(id)->prepare(range); },
      std::move(completion));
}

void Storage::start(const step::Reserve& order, Completion completion) {
  SpillFile::Ranges ranges;
  for (const auto& part : order.parts) {
    for (const auto range : part.ranges()) ranges.emplace_back(part.array, range);
  }
  const auto reserve = [this, ranges = std::move(ranges)] {
    if (const std::scoped_lock lock(mutex_); spill_failure_) {
      if (std::ranges::any_of(arrays_, [](const auto& array) { return !array.second->kept.empty(); }))
        throw Error(*spill_failure_);
    }
    spill_.reserve(ranges);
  };
  start(reserve, std::move(completion));
}

Region Storage::without_kept(const Entry& array, ByteRange pages) const {
  const std::scoped_lock lock(mutex_);
  return Region(pages) - array.kept;
}

/// Later steps count on the bytes, so if the disk fails them they stay, and only new work is refused.
void Storage::spill(ArrayId id, Entry& array, ByteRange pages) {
  try {
    spill_.write(id, pages, array.pages->data());
    const std::scoped_lock lock(mutex_);
    array.kept.remove(pages);
  } catch (const Error& error) {
    warn_once(std::string(error.what()) + " Until then, more than host_memory is in use.");
    const std::scoped_lock lock(mutex_);
    array.kept.add(pages);
    spill_failure_ = current_failure();
  }
}

void Storage::start(const step::Evict& order, Completion completion) {
  Region spilled;
  for (const auto range : order.spilled) spilled.add(range);
  const auto evict = [this, id = order.array, spilled = std::move(spilled)](ByteRange pages) {
    const auto array = entry(id);
    for (const auto range : (Region(pages) & spilled).ranges()) spill(id, *array, range);
    for (const auto range : without_kept(*array, pages).ranges()) array->pages->discard(range);
  };
  for_each(order.pages, evict, std::move(completion));
}

void Storage::start(const step::Restore& order, Completion completion) {
  const auto restore = [this, id = order.part.array](ByteRange pages) {
    const auto array = entry(id);
    for (const auto range : without_kept(*array, pages).ranges())
      spill_.read(id, range, array->pages->data());
  };
  for_each(order.part.ranges(), restore, std::move(completion));
}

void Storage::start(const step::OpenInput& order, Completion completion) {
  const auto open = [this, order] {
    InputFile file(order.path);
    if (file.stamp() != order.stamp) throw ArgumentError("It is another file than the controller's.");
    const auto array = entry(order.array);
    const std::scoped_lock lock(mutex_);
    array->source = std::make_shared<const StoredArray>(std::move(file), order.layout);
  };
  start(open, std::move(completion));
}

void Storage::start(const step::ReadFile& order, Completion completion) {
  const auto ranges = order.part.ranges();
  std::unique_lock lock(mutex_);
  auto& array = *arrays_.at(order.part.array);
  const auto source = array.source;
  const auto pages = array.pages;
  // Once no byte is left to read, the descriptor can go.
  for (const auto range : ranges) array.unread_bytes -= order.is_final ? range.size() : 0;
  if (order.is_final && array.unread_bytes == 0) array.source = nullptr;
  lock.unlock();
  const auto shares = source->divide(ranges);
  const auto read = [source, pages, shares, is_passing = order.is_passing](std::uint64_t index) {
    source->read(shares[index], pages->data() + shares[index].range.begin, is_passing);
  };
  in_parallel(shares.size(), read, std::move(completion));
}

void Storage::start(const step::OpenOutput& order, Completion completion) {
  const auto open = [this, order] {
    const auto file = std::make_shared<const OutputFile>(order.path, order.name);
    add_output(order.file, file, [file] { file->sync(); });
  };
  start(open, std::move(completion));
}

void Storage::start(const step::WriteFile& order, Completion completion) {
  std::unique_lock lock(mutex_);
  const auto file = outputs_.at(order.file).file;
  lock.unlock();
  const auto write = [this, file, id = order.source.array, shift = order.shift](ByteRange range) {
    file->write_at(range.begin + shift, {pages(id)->data() + range.begin, range.size()});
  };
  for_each(order.source.ranges(), write, std::move(completion));
}

void Storage::start(const step::CloseOutput& order, Completion completion) {
  const auto close = [this, id = order.file] {
    std::unique_lock lock(mutex_);
    const auto output = outputs_.extract(id);
    lock.unlock();
    if (output) output.mapped().finish();
  };
  start(close, std::move(completion));
}

}  // namespace outspan
