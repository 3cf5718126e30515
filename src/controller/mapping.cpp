#include "controller/mapping.hpp"

#include <unistd.h>

#include "wire/codec.hpp"

namespace outspan {

Mapping::Mapping(const Array& array, bool is_writable)
    : view_(array.view()), is_writable_(is_writable), process_(getpid()) {
  const auto& context = array.context();
  auto tenure = array.tenure();
  const auto bytes = array.bytes_to_hold();
  OpenMappings::Id id;
  std::tie(id, aperture_) =
      context->map({array.id(), {bytes, is_writable ? bytes : Region()}}, [&] { array.require_alive(); });
  claim_ = {context, std::move(tenure), id};
  if (!is_dense()) return;
  aperture_->prefer_huge_pages();
  try {
    if (is_writable && view_.bytes() >= window::Forerunner::kLeastBytes)
      forerunner_ = std::make_unique<window::Forerunner>(*aperture_);
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): without a thread it is only slower
  }
}

Mapping::Mapping(const std::string& handle)
    : process_(getpid()), attachment_(std::make_unique<window::Attachment>(handle)) {
  aperture_ = attachment_->aperture();
  auto& [dtype, shape, strides, offset] = view_;
  wire::Decoder{attachment_->description()}(dtype.descr, shape, strides, offset, is_writable_).finish();
  dtype = Dtype::parse(dtype.descr);
  if (is_dense()) aperture_->prefer_huge_pages();
}

std::string Mapping::share() {
  const std::scoped_lock lock(mutex_);
  if (!claim_ || process_ != getpid())
    throw ArgumentError("The mapping is closed, or another process's. Share it where and while it is open.");
  if (!offer_) {
    const auto& [dtype, shape, strides, offset] = view_;
    offer_ = std::make_unique<window::Offer>(
        *aperture_, wire::Encoder()(dtype.descr, shape, strides, offset, is_writable_).take());
  }
  return offer_->handle();
}

void Mapping::close() noexcept {
  const std::scoped_lock lock(mutex_);
  // A fork lacks their threads, and must leave their sockets to the process that has them.
  if (process_ != getpid())
    std::ignore = std::tuple(forerunner_.release(), offer_.release(), attachment_.release());
  forerunner_.reset();
  offer_.reset();
  attachment_.reset();
  aperture_->close();
  if (const auto claim = std::exchange(claim_, std::nullopt)) claim->context->unmap(claim->id);
}

}  // namespace outspan
