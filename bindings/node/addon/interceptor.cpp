// A base class whose instances answer a[i] without a Proxy, for which V8 first turns each index into a
// string. Node-API has no such thing, so this is an addon of its own, for one version of V8.
#include <node.h>

#include <bit>

#include "numbers.hpp"

namespace binding {
namespace {

using v8::Local;
using v8::PropertyCallbackInfo;
using v8::Value;

#if V8_MAJOR_VERSION * 100 + V8_MINOR_VERSION >= 1204
using Outcome = v8::Intercepted;
using SetterInfo = PropertyCallbackInfo<void>;
Outcome intercepted(bool is_done) { return is_done ? Outcome::kYes : Outcome::kNo; }
Outcome stored(const SetterInfo&) { return Outcome::kYes; }
#else
using Outcome = void;
using SetterInfo = PropertyCallbackInfo<Value>;
void intercepted(bool) {}
void stored(const SetterInfo& info) { info.GetReturnValue().Set(true); }
#endif

/// The functions that do all but the quick cases, in the order of `defineBase`'s array.
enum class Slow : std::uint8_t { Get, Set, Remove };

template <class Info>
Local<v8::Object> array_of(const Info& info) {
  if constexpr (requires { info.HolderV2(); }) {
    return info.HolderV2();
  } else {
    return info.Holder();
  }
}

template <class Info>
const outspan_object* object_of(const Info& info) {
  return static_cast<const outspan_object*>(array_of(info)->GetAlignedPointerFromInternalField(0));
}

template <class Info>
std::int64_t length_of(const Info& info) {
  outspan_object_info described{};
  outspan_object_describe(object_of(info), &described);
  return described.length;
}

/// The result is undefined if it threw, as V8 wants one even then.
template <class Info>
Local<Value> call_slow(const Info& info, Slow which, std::uint32_t index, Local<Value> value = {}) {
  auto* isolate = info.GetIsolate();
  const auto context = isolate->GetCurrentContext();
  const Local<Value> undefined = v8::Undefined(isolate);
  Local<Value> function;
  Local<Value> arguments[] = {array_of(info), v8::Integer::NewFromUnsigned(isolate, index), value};
  if (!info.Data().template As<v8::Array>()->Get(context, static_cast<int>(which)).ToLocal(&function))
    return undefined;
  return function.As<v8::Function>()
      ->Call(context, undefined, value.IsEmpty() ? 2 : 3, arguments)
      .FromMaybe(undefined);
}

Outcome get(std::uint32_t index, const PropertyCallbackInfo<Value>& info) {
  outspan_value number{};
  const bool is_at_hand = outspan_object_try_get(object_of(info), index, &number) != 0;
  if (is_at_hand && number.kind == OUTSPAN_VALUE_REAL) {
    info.GetReturnValue().Set(number.as.real);
  } else if (is_at_hand && number.kind == OUTSPAN_VALUE_INTEGER && is_safe(number.as.integer)) {
    info.GetReturnValue().Set(static_cast<double>(number.as.integer));
  } else {
    info.GetReturnValue().Set(call_slow(info, Slow::Get, index));
  }
  return intercepted(true);
}

Outcome set(std::uint32_t index, Local<Value> value, const SetterInfo& info) {
  if (value->IsNumber()) {
    const auto number = value_of_number(value.As<v8::Number>()->Value());
    if (outspan_object_try_set(object_of(info), index, &number) != 0) return stored(info);
  }
  call_slow(info, Slow::Set, index, value);
  return stored(info);
}

Outcome query(std::uint32_t index, const PropertyCallbackInfo<v8::Integer>& info) {
  const bool is_inside = index < length_of(info);
  if (is_inside) info.GetReturnValue().Set(static_cast<std::int32_t>(v8::None));
  return intercepted(is_inside);
}

Outcome remove(std::uint32_t index, const PropertyCallbackInfo<v8::Boolean>& info) {
  call_slow(info, Slow::Remove, index);
  info.GetReturnValue().Set(false);
  return intercepted(true);
}

void enumerate(const PropertyCallbackInfo<v8::Array>& info) {
  auto* isolate = info.GetIsolate();
  constexpr std::int64_t kMostKeys = 1 << 24;  // V8 aborts on many more.
  const auto length = length_of(info);
  if (length > kMostKeys) {
    isolate->ThrowException(v8::Exception::RangeError(v8::String::NewFromUtf8Literal(
        isolate, "The array has too many keys to list. Loop over its indices.")));
    return;
  }
  const auto indices = v8::Array::New(isolate, static_cast<int>(length));
  for (int i = 0; i < length; ++i) {
    if (indices->Set(isolate->GetCurrentContext(), i, v8::Integer::New(isolate, i)).IsNothing()) return;
  }
  info.GetReturnValue().Set(indices);
}

/// Takes the address of an outspan_object, which the subclass keeps alive.
void construct(const v8::FunctionCallbackInfo<Value>& call) {
  if (!call.IsConstructCall() || !call[0]->IsBigInt()) {
    call.GetIsolate()->ThrowError("Only Outspan makes these arrays. Call DeviceArray.");
    return;
  }
  call.This()->SetAlignedPointerInInternalField(
      0, std::bit_cast<void*>(call[0].As<v8::BigInt>()->Uint64Value()));
}

void define_base(const v8::FunctionCallbackInfo<Value>& call) {
  const auto base = v8::FunctionTemplate::New(call.GetIsolate(), construct);
  base->InstanceTemplate()->SetInternalFieldCount(1);
  base->InstanceTemplate()->SetHandler(
      v8::IndexedPropertyHandlerConfiguration(get, set, query, remove, enumerate, call[0]));
  Local<v8::Function> constructor;
  if (base->GetFunction(call.GetIsolate()->GetCurrentContext()).ToLocal(&constructor))
    call.GetReturnValue().Set(constructor);
}

}  // namespace
}  // namespace binding

extern "C" NODE_MODULE_EXPORT void NODE_MODULE_INITIALIZER(v8::Local<v8::Object> exports,
                                                           v8::Local<v8::Value>, v8::Local<v8::Context>) {
  NODE_SET_METHOD(exports, "defineBase", binding::define_base);
}
