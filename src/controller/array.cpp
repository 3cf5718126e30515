#include "controller/array.hpp"

#include <fmt/format.h>

#include <cstring>

#include "base/host_copies.hpp"
#include "base/interrupt.hpp"
#include "files/atomic_file.hpp"
#include "files/npy.hpp"

namespace outspan {
namespace {

/// What is copied between two checks for an interruption.
constexpr std::uint64_t kStretch = 32 << 20;
/// A write up to this size keeps a copy of its input rather than wait.
constexpr std::uint64_t kSmallWrite = 64 << 10;

/// The view's own bytes, unless its runs are so many and so close that moving the gaps costs less.
Region bytes_to_move(const View& view) {
  constexpr std::uint64_t kFewRuns = 4096, kMostRuns = 1 << 18;
  const auto runs = view.run_count();
  if (runs > kMostRuns || (runs > kFewRuns && view.hull().size() / runs < kPageBytes)) return view.hull();
  Region bytes;
  view.for_each_run([&](ByteRange run) { bytes.add(run); });
  return bytes;
}

void scatter_into(const Pages& pages, const View& view, std::span<const std::byte> source) {
  std::uint64_t done = 0;
  view.for_each_run([&](ByteRange run) {
    pages.prepare(run);
    if (source.size() == view.dtype.bytes)
      return fill_with_pattern({pages.data() + run.begin, run.size()}, source, 0);
    std::memcpy(pages.data() + run.begin, source.data() + done, run.size());
    done += run.size();
  });
}

}  // namespace

Array::Storage::Storage(std::shared_ptr<Context> owner, std::uint64_t size, FileSource source)
    : context(std::move(owner)), bytes(size) {
  std::tie(id, base) = context->add_array(bytes, std::move(source), lease);
}

void Array::Storage::free() noexcept {
  if (!is_freed.exchange(true)) context->free_array(id);
}

Array Array::zeros(std::shared_ptr<Context> context, Dtype dtype, Shape shape) {
  auto view = View::dense(std::move(dtype), std::move(shape));
  return {std::make_shared<Storage>(std::move(context), view.bytes(), FileSource{}), view};
}

Array Array::variable(std::shared_ptr<Context> context, std::uint64_t bytes) {
  auto array = zeros(std::move(context), Dtype::parse("uint8"), {bytes});
  array.storage_->is_variable = true;
  return array;
}

Array Array::load(std::shared_ptr<Context> context, const std::filesystem::path& path,
                  std::optional<StoredType> dtype, std::optional<Shape> shape, std::uint64_t offset) {
  if (!dtype && (shape || offset != 0))
    throw ArgumentError("A shape and an offset are for raw files. Give the dtype too, or leave them out.");
  InputFile file(path);
  auto layout = dtype ? raw_layout(file, std::move(*dtype), std::move(shape), offset) : npy_layout(file);
  auto view = View::dense(layout.type.dtype, layout.shape);
  auto source = std::make_shared<const StoredArray>(std::move(file), std::move(layout));
  return {std::make_shared<Storage>(std::move(context), view.bytes(), std::move(source)), view};
}

void Array::require_alive() const {
  if (storage_->is_freed) throw ArgumentError("The array has been freed. Make a new one, or free it later.");
}

Array Array::with(View view) const {
  require_alive();
  return {storage_, std::move(view)};
}

void Array::require_size(std::uint64_t bytes) const {
  if (bytes == view_.bytes()) return;
  throw ArgumentError(fmt::format("The buffer has {} bytes, but {} of shape {} has {}. Make them the same.",
                                  bytes, view_.dtype.name(), format_shape(view_.shape), view_.bytes()));
}

void Array::visit(const ArrayFootprint& footprint, const Context::Visit& visit) const {
  context()->visit(
      id(), [&](Planner& planner) { return require_alive(), planner.access(id(), footprint); }, visit);
}

void Array::stream(const std::function<void(std::span<const std::byte>)>& consume) const {
  const auto work = [&](const Pages& pages) {
    std::uint64_t since_check = 0;
    view_.for_each_run([&](ByteRange run) {
      for (auto at = run.begin; at < run.end; at += kStretch) {
        if (since_check >= kStretch) check_interrupt(), since_check = 0;
        const auto bytes = std::min(kStretch, run.end - at);
        consume({pages.data() + at, bytes});
        since_check += bytes;
      }
    });
  };
  visit({.reads = bytes_to_move(view_)}, {work});
}

void Array::read(std::span<std::byte> elements) const {
  require_size(elements.size());
  stream([&](std::span<const std::byte> run) {
    std::memcpy(elements.data(), run.data(), run.size());
    elements = elements.subspan(run.size());
  });
}

void Array::scatter(std::span<const std::byte> source) const {
  ArrayFootprint footprint{.writes = bytes_to_move(view_)};
  if (footprint.writes.bytes() == view_.bytes()) footprint.overwrites = footprint.writes;
  const auto detach = [&] {
    return [view = view_, kept = std::vector(source.begin(), source.end())](const Pages& pages) {
      scatter_into(pages, view, kept);
    };
  };
  visit(footprint, {[&](const Pages& pages) { scatter_into(pages, view_, source); }, detach,
                    view_.bytes() > kSmallWrite});
}

void Array::write(std::span<const std::byte> elements) const {
  require_size(elements.size());
  if (view_.run_count() != 1 || elements.size() <= kStretch) return scatter(elements);
  for (std::uint64_t at = 0; at < elements.size(); at += kStretch) {
    const auto part = elements.subspan(at, std::min(kStretch, elements.size() - at));
    check_interrupt();
    with(View::dense({}, {part.size()}, view_.offset + at)).scatter(part);
  }
}

void Array::read_at(std::uint64_t offset, std::span<std::byte> element) const {
  if (try_read_at(offset, element)) return;
  context()->lend(id(), storage_->bytes, offset, false);
  if (!try_read_at(offset, element)) with(View::dense({}, {element.size()}, offset)).read(element);
}

void Array::write_at(std::uint64_t offset, std::span<const std::byte> element) const {
  if (try_write_at(offset, element)) return;
  context()->lend(id(), storage_->bytes, offset, true);
  if (!try_write_at(offset, element)) with(View::dense({}, {element.size()}, offset)).write(element);
}

std::byte* Array::bring_home(bool writes) const {
  std::byte* start = nullptr;
  visit({view_.hull(), writes ? view_.hull() : Region()},
        {[&](const Pages& pages) { start = pages.data(); }});
  return start + view_.offset;
}

void Array::distribute() const {
  context()->submit(
      [&](Planner& planner) { return require_alive(), planner.distribute(id(), view_.hull()); });
}

void Array::fill(const Bytes& element) const {
  if (element.size() != view_.dtype.bytes) {
    throw ArgumentError(fmt::format("The value has {} bytes. Give one element of {}, which has {}.",
                                    element.size(), view_.dtype.name(), view_.dtype.bytes));
  }
  if (view_.run_count() > 1 || view_.bytes() <= kPageBytes) return scatter(std::as_bytes(std::span(element)));
  context()->submit(
      [&](Planner& planner) { return require_alive(), planner.fill(id(), view_.hull(), element); });
}

void Array::assign(const Array& source) const {
  const auto& from = source.view_;
  if (from.dtype != view_.dtype || from.shape != view_.shape) {
    throw ArgumentError(fmt::format(
        "{} of shape {} cannot be assigned to {} of shape {}. Make them the same.", from.dtype.name(),
        format_shape(from.shape), view_.dtype.name(), format_shape(view_.shape)));
  }
  if (source.context() != context() || from.run_count() != 1 || view_.run_count() != 1) {
    std::vector<std::byte> elements(from.bytes());
    source.read(elements);
    return write(elements);
  }
  if (source.storage_ == storage_ && from.hull().overlaps(view_.hull())) return assign(source.copy());
  context()->submit([&](Planner& planner) {
    require_alive();
    source.require_alive();
    return planner.copy(id(), view_.offset, source.id(), from.hull());
  });
}

Array Array::copy() const {
  auto result = zeros(context(), view_.dtype, view_.shape);
  result.assign(*this);
  return result;
}

void Array::save(const std::filesystem::path& path) const {
  constexpr std::size_t kBufferBytes = 1 << 20;
  require_alive();
  AtomicFile file(path);
  const auto header = npy_header(view_.dtype, view_.shape);
  file.write(std::as_bytes(std::span(header)));
  std::vector<std::byte> buffer;
  stream([&](std::span<const std::byte> run) {
    if (buffer.size() + run.size() > kBufferBytes) file.write(buffer), buffer.clear();
    if (run.size() > kBufferBytes) return file.write(run);
    buffer.insert(buffer.end(), run.begin(), run.end());
  });
  file.write(buffer);
  file.commit();
  context()->count_saved(view_.bytes());
}

}  // namespace outspan
