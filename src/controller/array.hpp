#pragma once
#include "controller/request.hpp"
#include "controller/view.hpp"

namespace outspan {

/// A view of an array in a context. Copies are the same view; the array lives until it is freed or its last
/// view goes. Every call takes effect in program order with launches.
class Array {
public:
  /// Takes constant time at any size.
  static Array zeros(std::shared_ptr<Context> context, Dtype dtype, Shape shape);
  /// Zeroed bytes that kernels count on, and which therefore stay as long as any view does.
  static Array variable(std::shared_ptr<Context> context, std::uint64_t bytes);
  /// A .npy file, or a raw one if there is a dtype. Bytes are read when they are first needed.
  static Array load(std::shared_ptr<Context> context, const std::filesystem::path& path,
                    std::optional<StoredType> dtype, std::optional<Shape> shape, std::uint64_t offset);

  const View& view() const { return view_; }
  /// `view` is derived from this one.
  Array with(View view) const;

  /// Elements are in C order, and the span must have the view's size.
  void read(std::span<std::byte> elements) const;
  void write(std::span<const std::byte> elements) const;
  /// `first` is where the first element goes, and is held until the request is over. `strides` has one entry
  /// for each axis, or none for C order.
  Request get_async(std::shared_ptr<std::byte> first, std::uint64_t bytes,
                    std::span<const std::int64_t> strides) const;
  /// Takes all elements, or one for all, and is done with them when it returns.
  Request put_async(std::span<const std::byte> elements) const;
  /// It is over when all that has been written to the view so far has been.
  Request flush() const;
  /// One element, at a byte offset in the whole array. A loop of these costs little more than one over
  /// memory, as whole pages move and stay leased. The first two never wait, and return false if they would
  /// have to.
  bool try_read_at(std::uint64_t offset, std::span<std::byte> element) const {
    return storage_->lease->read(offset, element);
  }
  bool try_write_at(std::uint64_t offset, std::span<const std::byte> element) const {
    return storage_->lease->write(offset, element);
  }
  void read_at(std::uint64_t offset, std::span<std::byte> element) const;
  void write_at(std::uint64_t offset, std::span<const std::byte> element) const;
  /// Where a contiguous view is in this process, up to date until the next launch that uses it. It never
  /// spills from then on.
  std::byte* bring_home(bool writes) const;
  /// Gives every worker a copy.
  void distribute() const;
  void fill(const Bytes& element) const;
  /// `source` has the same dtype and shape, and may overlap this view.
  void assign(const Array& source) const;
  Array copy() const;
  void save(const std::filesystem::path& path) const;
  Request save_async(const std::filesystem::path& path) const;
  /// Frees the whole array, unless it is a variable. Doing so twice is harmless.
  void free() const noexcept {
    if (!storage_->is_variable) storage_->free();
  }

  const std::shared_ptr<Context>& context() const { return storage_->context; }
  ArrayId id() const { return storage_->id; }
  std::uint64_t base() const { return storage_->base; }
  /// Throws ArgumentError. Inside a Context::Check, the answer holds until the operation is planned.
  void require_alive() const;
  /// While this is held, freeing the array does not take effect. Throws as `require_alive` does.
  std::shared_ptr<void> tenure() const;
  /// The view's bytes, and the gaps that would move with them.
  Region bytes_to_hold() const;

private:
  struct Storage {
    Storage(std::shared_ptr<Context> owner, const View& whole, FileSource source);
    Storage(const Storage&) = delete;
    Storage& operator=(const Storage&) = delete;
    ~Storage() { free(); }
    void free() noexcept;

    std::shared_ptr<Context> context;
    ArrayId id{};
    std::uint64_t base = 0, bytes;
    std::shared_ptr<Lease> lease = std::make_shared<Lease>();
    std::shared_ptr<void> own_tenure;
    std::weak_ptr<void> tenure;
    std::atomic<bool> is_freed = false;
    bool is_variable = false;
  };

  Array(std::shared_ptr<Storage> storage, View view) : storage_(std::move(storage)), view_(std::move(view)) {}
  void require_size(std::uint64_t bytes) const;
  /// Whether reading the view, or also writing it, may conflict with an open mapping.
  bool meets_mapping(bool writes) const;
  /// Whether workers can do that. Otherwise it takes place in the controller's memory.
  bool is_for_workers(bool writes) const { return view_.run_count() == 1 && !meets_mapping(writes); }
  void write_to(AtomicFile& file) const;
  void assign_in_parts(const Array& source) const;

  // transfers.cpp
  void visit(const ArrayFootprint& footprint, const Context::Visit& visit) const;
  std::shared_ptr<Get> start_get(Region bytes, std::function<void(const Pages&)> work) const;
  /// Gives `consume` each of View::in_parts in order.
  void stream(const std::function<void(const Pages&, const View&)>& consume) const;
  /// Writes `source` over the view: all its elements, or one for all. A put avoids waiting.
  void scatter(std::span<const std::byte> source, bool is_put = false) const;
  /// So that a full disk refuses a write before any of it is done.
  void prepare_write(const std::vector<View>& parts) const;
  /// For one of View::in_parts, which starts `done` bytes into the whole.
  void scatter_part(const View& part, std::span<const std::byte> source, std::uint64_t done,
                    bool is_put) const;

  std::shared_ptr<Storage> storage_;
  View view_;
};

}  // namespace outspan
