// How an array's elements move between the program's buffers and the controller's memory.
#include <shared_mutex>

#include "base/host_copies.hpp"
#include "base/interrupt.hpp"
#include "controller/array.hpp"

namespace outspan {
namespace {

/// A write up to this size keeps a copy of its input rather than wait.
constexpr std::uint64_t kSmallWrite = 64 << 10;
/// So does a put, while the copies of all contexts take less than this, as no budget counts them.
constexpr std::uint64_t kMostKeptBytes = 256 << 20;

std::atomic<std::uint64_t> kept_bytes = 0;

/// The input of a write that the program does not wait for.
struct KeptInput {
  explicit KeptInput(std::span<const std::byte> input) : bytes(input.begin(), input.end()) {
    kept_bytes += bytes.size();
  }
  KeptInput(const KeptInput&) = delete;
  KeptInput& operator=(const KeptInput&) = delete;
  ~KeptInput() { kept_bytes -= bytes.size(); }

  std::vector<std::byte> bytes;
};

/// Where a get puts the elements, until the program takes that back.
class Destination {
public:
  Destination(std::shared_ptr<std::byte> first, View layout)
      : first_(std::move(first)), layout_(std::move(layout)) {}

  /// `part` starts `done` bytes into the elements.
  void fill(const Pages& pages, const View& part, std::uint64_t done) {
    const std::shared_lock lock(mutex_);
    if (first_)
      copy_elements(first_.get(), RunCursor(layout_, done), pages.data(), RunCursor(part), part.bytes());
  }
  void let_go() {
    const std::scoped_lock lock(mutex_);
    first_ = nullptr;
  }

private:
  std::shared_mutex mutex_;
  std::shared_ptr<std::byte> first_;
  View layout_;
};

/// The view's own bytes, unless its runs are so many and so close that moving the gaps costs less.
Region bytes_to_move(const View& view, std::uint64_t window) {
  const auto few = std::min<std::uint64_t>(4096, 2 * window / kPageBytes);
  const auto runs = view.run_count();
  if (runs > few && view.hull().size() / runs < kPageBytes && view.hull().size() <= 2 * window)
    return view.hull();
  Region bytes;
  view.for_each_run([&](ByteRange run) { bytes.add(run); });
  return bytes;
}

/// `source` is repeated as often as it takes, starting `phase` bytes into it.
void scatter_into(const Pages& pages, const View& view, std::span<const std::byte> source,
                  std::uint64_t phase) {
  if (view.bytes() == 0) return;
  const RunCursor target(view);
  if (view.bytes() > source.size() && target.next().width >= kPageBytes) {
    return view.for_each_run([&](ByteRange run) {
      fill_with_pattern({pages.data() + run.begin, run.size()}, source, phase);
      phase = (phase + run.size()) % source.size();
    });
  }
  const View repeated{{}, {view.bytes() / source.size() + 2, source.size()}, {0, 1}};
  copy_elements(pages.data(), target, source.data(), RunCursor(repeated, phase), view.bytes());
}

}  // namespace

void Array::visit(const ArrayFootprint& footprint, const Context::Visit& visit) const {
  context()->visit(id(), footprint, [this] { require_alive(); }, visit);
}

void Array::stream(const std::function<void(const Pages&, const View&)>& consume) const {
  const auto window = context()->window();
  const auto parts = view_.in_parts(window);
  ArrayFootprint next{.reads = bytes_to_move(parts.front(), window)};
  for (std::size_t i = 0; i < parts.size(); ++i) {
    const bool is_last = i + 1 == parts.size();
    const auto own = std::exchange(next, {.reads = is_last ? Region() : bytes_to_move(parts[i + 1], window)});
    const auto work = [&](const Pages& pages) {
      if (!is_last) context()->prefetch(id(), next.reads);
      consume(pages, parts[i]);
    };
    visit(own, {work});
    if (!is_last) check_interrupt();
  }
}

void Array::read(std::span<std::byte> elements) const {
  require_size(elements.size());
  stream([&](const Pages& pages, const View& part) {
    copy_elements(elements.data(), RunCursor(View::dense({}, {part.bytes()})), pages.data(), RunCursor(part),
                  part.bytes());
    elements = elements.subspan(part.bytes());
  });
}

void Array::scatter_part(const View& part, std::span<const std::byte> source, std::uint64_t done,
                         bool is_put) const {
  if (source.size() == view_.bytes()) source = source.subspan(std::exchange(done, 0), part.bytes());
  const auto phase = source.empty() ? 0 : done % source.size();
  ArrayFootprint footprint{.writes = bytes_to_move(part, context()->window())};
  if (footprint.writes.bytes() == part.bytes()) footprint.overwrites = footprint.writes;
  const auto detach = [&] {
    return [part, phase, kept = std::make_shared<KeptInput>(source)](const Pages& pages) {
      scatter_into(pages, part, kept->bytes, phase);
    };
  };
  // With nothing else under way, waiting takes less time than the copy would.
  const bool may_keep = view_.bytes() <= kSmallWrite ||
                        (is_put && kept_bytes + source.size() <= kMostKeptBytes && context()->is_busy());
  visit(footprint,
        {[&](const Pages& pages) { scatter_into(pages, part, source, phase); }, detach, !may_keep});
}

void Array::prepare_write(const std::vector<View>& parts) const {
  if (parts.size() == 1) return;
  Region bytes;
  for (const auto& part : parts) bytes.add(pages_of(bytes_to_move(part, context()->window())));
  context()->prepare_visits(id(), {.writes = bytes}, [this] { require_alive(); });
}

void Array::scatter(std::span<const std::byte> source, bool is_put) const {
  const auto parts = view_.in_parts(context()->window());
  prepare_write(parts);
  std::uint64_t done = 0;
  for (const auto& part : parts) {
    if (done > 0) check_interrupt();
    scatter_part(part, source, done, is_put);
    done += part.bytes();
  }
}

void Array::write(std::span<const std::byte> elements) const {
  require_size(elements.size());
  scatter(elements);
}

Region Array::bytes_to_hold() const {
  if (view_.run_count() <= 1) return view_.hull();
  Region bytes;
  for (const auto& part : view_.in_parts(context()->window()))
    bytes.add(bytes_to_move(part, context()->window()));
  return bytes;
}

std::shared_ptr<Get> Array::start_get(Region bytes, std::function<void(const Pages&)> work) const {
  auto get = std::make_shared<Get>();
  get->array = id();
  get->bytes = std::move(bytes);
  get->work = std::move(work);
  context()->get(get, [this] { require_alive(); });
  return get;
}

Request Array::get_async(std::shared_ptr<std::byte> first, std::uint64_t bytes,
                         std::span<const std::int64_t> strides) const {
  require_size(bytes);
  auto layout = View::dense(view_.dtype, view_.shape);
  std::ranges::copy(strides, layout.strides.begin());
  const auto destination = std::make_shared<Destination>(std::move(first), std::move(layout));
  Request request(context(), [weak = std::weak_ptr(destination)] {
    if (const auto own = weak.lock()) own->let_go();
  });
  try {
    std::uint64_t done = 0;
    for (const auto& part : view_.in_parts(context()->window())) {
      if (done > 0) check_interrupt();
      request.add(start_get(bytes_to_move(part, context()->window()),
                            [=](const Pages& pages) { destination->fill(pages, part, done); }));
      done += part.bytes();
    }
    // The program may change them as soon as this returns.
    if (meets_mapping(false)) request.await();
  } catch (...) {
    request.give_up();
    throw;
  }
  return request;
}

Request Array::put_async(std::span<const std::byte> elements) const {
  if (elements.size() != view_.dtype.bytes) require_size(elements.size());
  if (elements.size() != view_.bytes() && is_for_workers(true)) {
    const auto* first = reinterpret_cast<const std::uint8_t*>(elements.data());
    fill({first, first + elements.size()});
  } else {
    scatter(elements, true);
  }
  return flush();
}

Request Array::flush() const {
  Request request(context());
  request.add(start_get(bytes_to_hold(), nullptr));
  return request;
}

}  // namespace outspan
