#include "controller/array.hpp"

#include <fmt/format.h>

#include "base/interrupt.hpp"
#include "controller/exit.hpp"
#include "files/npy.hpp"

namespace outspan {

Array::Storage::Storage(std::shared_ptr<Context> owner, const View& whole, FileSource source)
    : context(std::move(owner)), bytes(whole.bytes()) {
  auto description = fmt::format("{} of shape {}", whole.dtype.name(), format_shape(whole.shape));
  if (source) description += ", from " + source->file().path().string();
  std::tie(id, base) = context->add_array({bytes, std::move(source), std::move(description)}, lease);
  tenure = own_tenure = {context.get(), [keeper = context, array = id](Context*) mutable {
                           std::exchange(keeper, nullptr)->free_array(array);
                         }};
}

void Array::Storage::free() noexcept {
  if (!is_freed.exchange(true)) own_tenure = nullptr;
}

Array Array::zeros(std::shared_ptr<Context> context, Dtype dtype, Shape shape) {
  auto view = View::dense(std::move(dtype), std::move(shape));
  return {std::make_shared<Storage>(std::move(context), view, FileSource{}), view};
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
  context->await_saves(path);
  InputFile file(path);
  auto layout = dtype ? raw_layout(file, std::move(*dtype), std::move(shape), offset) : npy_layout(file);
  auto view = View::dense(layout.type.dtype, layout.shape);
  auto source = std::make_shared<const StoredArray>(std::move(file), std::move(layout));
  Array array(std::make_shared<Storage>(std::move(context), view, source), view);
  array.context()->offer_input(array.id(), *source);
  return array;
}

void Array::require_alive() const {
  if (storage_->is_freed) throw ArgumentError("The array has been freed. Make a new one, or free it later.");
}

std::shared_ptr<void> Array::tenure() const {
  auto own = storage_->tenure.lock();
  require_alive();
  return own;
}

bool Array::meets_mapping(bool writes) const {
  return context()->meets_mapping(id(), {view_.hull(), writes ? view_.hull() : Region()});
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
        {.work = [&](const Pages& pages) { start = pages.data(); }, .pins = true});
  return start + view_.offset;
}

void Array::distribute() const {
  context()->distribute(id(), view_.hull(), [this] { require_alive(); });
}

void Array::fill(const Bytes& element) const {
  if (element.size() != view_.dtype.bytes) {
    throw ArgumentError(fmt::format("The value has {} bytes. Give one element of {}, which has {}.",
                                    element.size(), view_.dtype.name(), view_.dtype.bytes));
  }
  if (view_.bytes() <= kPageBytes || !is_for_workers(true)) return scatter(std::as_bytes(std::span(element)));
  context()->fill(id(), view_.hull(), element, [this] { require_alive(); });
}

/// The source is read ahead by whole parts of its own, as a visit to it must be over before the next begins.
void Array::assign_in_parts(const Array& source) const {
  const auto targets = view_.in_parts(context()->window());
  const auto sources = source.view_.in_parts(source.context()->window());
  prepare_write(targets);
  std::vector<std::byte> buffer;
  auto next = sources.begin();
  for (const auto& target : targets) {
    for (; next != sources.end() && (buffer.size() < target.bytes() || target.bytes() == 0); ++next) {
      buffer.resize(buffer.size() + next->bytes());
      source.with(*next).read(std::span(buffer).last(next->bytes()));
    }
    with(target).write(std::span(buffer).first(target.bytes()));
    buffer.erase(buffer.begin(), buffer.begin() + static_cast<std::ptrdiff_t>(target.bytes()));
    check_interrupt();
  }
}

void Array::assign(const Array& source) const {
  const auto& from = source.view_;
  if (from.dtype != view_.dtype || from.shape != view_.shape) {
    throw ArgumentError(fmt::format(
        "{} of shape {} cannot be assigned to {} of shape {}. Make them the same.", from.dtype.name(),
        format_shape(from.shape), view_.dtype.name(), format_shape(view_.shape)));
  }
  if (source.storage_ == storage_ && from.hull().overlaps(view_.hull())) return assign(source.copy());
  if (source.context() != context() || !is_for_workers(true) || !source.is_for_workers(false))
    return assign_in_parts(source);
  context()->copy(id(), view_.offset, source.id(), from.hull(),
                  [&] { require_alive(), source.require_alive(); });
}

Array Array::copy() const {
  auto result = zeros(context(), view_.dtype, view_.shape);
  result.assign(*this);
  return result;
}

Request Array::save_async(const std::filesystem::path& path) const {
  require_alive();
  const auto header = npy_header(view_.dtype, view_.shape);
  const auto open = [header](const std::filesystem::path& target) {
    auto file = std::make_shared<AtomicFile>(target);
    file->write(std::as_bytes(std::span(header)));
    return file;
  };
  auto file = open(path);
  finish_output_at_exit(context());
  const bool is_written_now = !is_for_workers(false);
  if (is_written_now) write_to(*file);
  const auto save = std::make_shared<Save>();
  save->array = id();
  save->range = is_written_now ? ByteRange{} : view_.hull();
  save->offset = header.size();
  save->open = [open, target = std::filesystem::absolute(file->path())] { return open(target); };
  context()->save(save, std::move(file), [this] { require_alive(); });
  Request request(context(), [save] { save->is_given_up = true; });
  request.add(save);
  return request;
}

void Array::write_to(AtomicFile& file) const {
  constexpr std::size_t kBufferBytes = 1 << 20;
  std::vector<std::byte> buffer;
  const auto add = [&](std::span<const std::byte> run) {
    if (buffer.size() + run.size() > kBufferBytes) file.write(buffer), buffer.clear();
    if (run.size() > kBufferBytes) return file.write(run);
    buffer.insert(buffer.end(), run.begin(), run.end());
  };
  stream([&](const Pages& pages, const View& part) {
    part.for_each_run([&](ByteRange run) { add({pages.data() + run.begin, run.size()}); });
  });
  file.write(buffer);
  context()->count_saved(view_.bytes());
}

void Array::save(const std::filesystem::path& path) const {
  const auto request = save_async(path);
  try {
    request.wait();
  } catch (const Interrupted&) {
    request.give_up();
    throw;
  }
}

}  // namespace outspan
