#include "values.hpp"

#include <algorithm>
#include <array>
#include <new>
#include <string_view>

namespace binding {
namespace {

/// By `outspan_element`.
constexpr std::array<std::size_t, 10> kElementBytes{1, 2, 4, 8, 1, 2, 4, 8, 4, 8};

struct {
  jclass results, object;
  jmethodID failure, of_number, of_text, of_object, of_items;
  jfieldID address, kind, bits, content;
} java;

template <class T>
T checked(JNIEnv* env, T result) {
  if (env->ExceptionCheck() == JNI_TRUE) throw Pending{};
  return result;
}

template <class... Arguments>
jobject make(JNIEnv* env, jmethodID factory, Arguments... arguments) {
  return checked(env, env->CallStaticObjectMethod(java.results, factory, arguments...));
}

/// A reference that ends with its scope, as a list may have more items than a native method has references.
class Local {
public:
  Local(JNIEnv* env, jobject object) : env_(env), object_(object) {}
  Local(const Local&) = delete;
  Local& operator=(const Local&) = delete;
  ~Local() { env_->DeleteLocalRef(object_); }

  template <class Reference = jobject>
  Reference get() const {
    return static_cast<Reference>(object_);
  }

private:
  JNIEnv* env_;
  jobject object_;
};

jsize length_for_java(std::size_t count) {
  if (count > INT32_MAX) throw std::bad_alloc();
  return static_cast<jsize>(count);
}

jbyteArray bytes_of(JNIEnv* env, std::string_view text) {
  const auto length = length_for_java(text.size());
  auto* bytes = checked(env, env->NewByteArray(length));
  env->SetByteArrayRegion(bytes, 0, length, reinterpret_cast<const jbyte*>(text.data()));
  return checked(env, bytes);
}

template <class Copy>
void with_elements(JNIEnv* env, jarray array, jint release_mode, Copy copy) {
  void* elements = env->GetPrimitiveArrayCritical(array, nullptr);
  if (elements == nullptr) throw std::bad_alloc();
  copy(static_cast<std::byte*>(elements));
  env->ReleasePrimitiveArrayCritical(array, elements, release_mode);
}

jobject object_to_java(JNIEnv* env, const outspan_object* object) {
  outspan_object_info info{};
  check(env, outspan_object_describe(object, &info));
  const Local type(env, checked(env, env->NewStringUTF(info.type)));
  return make(env, java.of_object, reinterpret_cast<jlong>(outspan_object_retain(object)), type.get(),
              info.is_callable, info.is_map, info.length, static_cast<jint>(info.dimensions),
              static_cast<jint>(info.element), static_cast<jlong>(info.owned_bytes));
}

jobject items_to_java(JNIEnv* env, const outspan_value& list) {
  const auto count = length_for_java(list.count);
  const Local items(env, checked(env, env->NewObjectArray(count, java.object, nullptr)));
  for (jsize i = 0; i < count; ++i) {
    const Local item(env, to_java(env, list.as.items[i]));
    env->SetObjectArrayElement(items.get<jobjectArray>(), i, item.get());
    checked(env, i);
  }
  return make(env, java.of_items, static_cast<jint>(list.kind), items.get());
}

}  // namespace

void find_java_classes(JNIEnv* env) {
  const auto type = [&](const char* name) {
    return static_cast<jclass>(env->NewGlobalRef(checked(env, env->FindClass(name))));
  };
  const auto factory = [&](const char* name, const std::string& parameters) {
    const auto signature = "(" + parameters + ")Ljava/lang/Object;";
    return checked(env, env->GetStaticMethodID(java.results, name, signature.c_str()));
  };
  java.object = type("java/lang/Object");
  java.results = type("outspan/Results");
  java.failure = factory("ofFailure", "I[B");
  java.of_number = factory("ofNumber", "IJ");
  java.of_text = factory("ofText", "[B");
  java.of_object = factory("ofObject", "JLjava/lang/String;IIJIIJ");
  java.of_items = factory("ofItems", "I[Ljava/lang/Object;");
  java.address = checked(env, env->GetFieldID(type("outspan/Handle"), "address", "J"));
  auto* argument = type("outspan/Argument");
  java.kind = checked(env, env->GetFieldID(argument, "kind", "I"));
  java.bits = checked(env, env->GetFieldID(argument, "bits", "J"));
  java.content = checked(env, env->GetFieldID(argument, "content", "Ljava/lang/Object;"));
}

void check(JNIEnv* env, outspan_status status) {
  if (status == OUTSPAN_OK) return;
  auto* message = bytes_of(env, outspan_last_error());
  env->Throw(static_cast<jthrowable>(make(env, java.failure, static_cast<jint>(status), message)));
  throw Pending{};
}

void* address_in(JNIEnv* env, jobject handle) {
  const auto address = env->GetLongField(handle, java.address);
  return reinterpret_cast<void*>(address);  // NOLINT(performance-no-int-to-ptr)
}

std::string text_in(JNIEnv* env, jbyteArray utf8) {
  const auto length = env->GetArrayLength(utf8);
  std::string text(length, '\0');
  env->GetByteArrayRegion(utf8, 0, length, reinterpret_cast<jbyte*>(text.data()));
  return checked(env, std::move(text));
}

jobject to_java(JNIEnv* env, const outspan_value& value) {
  switch (value.kind) {
    case OUTSPAN_VALUE_NONE: return nullptr;
    case OUTSPAN_VALUE_TEXT:
      return make(env, java.of_text, Local(env, bytes_of(env, {value.as.text, value.count})).get());
    case OUTSPAN_VALUE_OBJECT: return object_to_java(env, value.as.object);
    case OUTSPAN_VALUE_LIST:
    case OUTSPAN_VALUE_STORE: return items_to_java(env, value);
    default: return make(env, java.of_number, static_cast<jint>(value.kind), value.as.integer);
  }
}

outspan_value Lender::lend(jobject argument) {
  const auto kind = static_cast<outspan_value_kind>(env_->GetIntField(argument, java.kind));
  const auto bits = env_->GetLongField(argument, java.bits);
  const Local content(env_, env_->GetObjectField(argument, java.content));
  switch (kind) {
    case OUTSPAN_VALUE_TEXT: {
      const auto& text = texts_.emplace_back(text_in(env_, content.get<jbyteArray>()));
      return {kind, {}, {.text = text.data()}, text.size()};
    }
    case OUTSPAN_VALUE_OBJECT:
      return {kind, {}, {.object = static_cast<outspan_object*>(address_in(env_, content.get()))}};
    case OUTSPAN_VALUE_LIST: {
      auto& items = lists_.emplace_back(env_->GetArrayLength(content.get<jarray>()));
      checked(env_, env_->EnsureLocalCapacity(4));
      for (jsize i = 0; auto& item : items)
        item = lend(
            Local(env_, checked(env_, env_->GetObjectArrayElement(content.get<jobjectArray>(), i++))).get());
      return outspan_list(items.data(), items.size());
    }
    case OUTSPAN_VALUE_BUFFER:
    case OUTSPAN_VALUE_CONST_BUFFER: {
      const std::size_t count = env_->GetArrayLength(content.get<jarray>());
      auto& bytes = buffers_.emplace_back(count * kElementBytes.at(bits));
      with_elements(env_, content.get<jarray>(), JNI_ABORT,
                    [&](const std::byte* elements) { std::copy_n(elements, bytes.size(), bytes.data()); });
      if (kind == OUTSPAN_VALUE_BUFFER) {
        target_ = static_cast<jarray>(env_->NewLocalRef(content.get()));
        written_ = &bytes;
      }
      return {kind, static_cast<outspan_element>(bits), {.data = bytes.data()}, count};
    }
    default: return {kind, {}, {.integer = bits}};
  }
}

void Lender::write_back() const {
  if (target_ != nullptr)
    with_elements(env_, target_, 0, [&](std::byte* elements) { std::ranges::copy(*written_, elements); });
}

}  // namespace binding
