#pragma once
#include <outspan/polyglot.h>

#include "compat/value.hpp"

struct outspan_object {
  outspan::compat::ObjectPtr object;
};

namespace outspan::api {

/// Copies all but the contents of a buffer. Throws ArgumentError for a value that is malformed.
compat::Value imported(const outspan_value& value);
compat::List imported(const outspan_value* first, std::size_t count);
/// For outspan_value_release.
outspan_value exported(const compat::Value& value);

outspan_element element_of(const NamedType& type);

}  // namespace outspan::api
