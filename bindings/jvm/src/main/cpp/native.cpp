// The methods of outspan.Native.
#include <exception>

#include "values.hpp"

using namespace binding;

namespace {

/// No C++ exception may reach the JVM.
template <class Work>
auto guarded(JNIEnv* env, Work work) noexcept -> decltype(work()) {
  try {
    return work();
  } catch (const Pending&) {
    return decltype(work())();
  } catch (const std::exception&) {
    if (env->ExceptionCheck() == JNI_FALSE) {
      env->ThrowNew(env->FindClass("java/lang/OutOfMemoryError"),
                    "There is no room to copy a value between Java and Outspan. Copy it in smaller parts.");
    }
    return decltype(work())();
  }
}

/// `call` fills in a result and returns a status.
template <class Call>
jobject value_of(JNIEnv* env, Call call) {
  return guarded(env, [&] {
    Result result;
    check(env, call(&result));
    return to_java(env, result);
  });
}

outspan_polyglot* polyglot_in(JNIEnv* env, jobject handle) {
  return static_cast<outspan_polyglot*>(address_in(env, handle));
}

outspan_object* object_in(JNIEnv* env, jobject handle) {
  return static_cast<outspan_object*>(address_in(env, handle));
}

void store(JNIEnv* env, jobject array, jlong index, const outspan_value& number) {
  const auto* object = object_in(env, array);
  if (outspan_object_try_set(object, index, &number) == 0)
    guarded(env, [&] { check(env, outspan_object_set(object, index, &number)); });
}

}  // namespace

extern "C" {

JNIEXPORT jint JNI_OnLoad(JavaVM* machine, void* /*reserved*/) {
  JNIEnv* env = nullptr;
  if (machine->GetEnv(reinterpret_cast<void**>(&env), JNI_VERSION_10) != JNI_OK) return JNI_ERR;
  guarded(env, [&] { find_java_classes(env); });
  return JNI_VERSION_10;
}

JNIEXPORT jlong Java_outspan_Native_open(JNIEnv* env, jclass, jobject names_and_values) {
  return guarded(env, [&] {
    Lender lender(env);
    const auto texts = lender.lend(names_and_values);
    std::vector<outspan_pair> options;
    for (std::size_t i = 0; i < texts.count; i += 2)
      options.push_back({texts.as.items[i].as.text, texts.as.items[i + 1].as.text});
    outspan_polyglot* polyglot = nullptr;
    check(env, outspan_polyglot_open(options.data(), options.size(), &polyglot));
    return reinterpret_cast<jlong>(polyglot);
  });
}

JNIEXPORT jobject Java_outspan_Native_options(JNIEnv* env, jclass, jbyteArray language) {
  return value_of(
      env, [&](auto* names) { return outspan_polyglot_options(text_in(env, language).c_str(), names); });
}

JNIEXPORT jobject Java_outspan_Native_eval(JNIEnv* env, jclass, jobject polyglot, jobject language,
                                           jobject expression) {
  return value_of(env, [&](auto* result) {
    Lender lender(env);
    return outspan_polyglot_eval(polyglot_in(env, polyglot), lender.lend(language), lender.lend(expression),
                                 result);
  });
}

JNIEXPORT void Java_outspan_Native_close(JNIEnv* env, jclass, jobject polyglot) {
  guarded(env, [&] { check(env, outspan_polyglot_close(polyglot_in(env, polyglot))); });
}

// NOLINTBEGIN(performance-no-int-to-ptr): Java holds addresses as numbers.
JNIEXPORT void Java_outspan_Native_releasePolyglot(JNIEnv*, jclass, jlong address) {
  outspan_polyglot_release(reinterpret_cast<outspan_polyglot*>(address));
}

JNIEXPORT void Java_outspan_Native_releaseObject(JNIEnv*, jclass, jlong address) {
  outspan_object_release(reinterpret_cast<outspan_object*>(address));
}
// NOLINTEND(performance-no-int-to-ptr)

JNIEXPORT jobject Java_outspan_Native_show(JNIEnv* env, jclass, jobject object) {
  return value_of(env, [&](auto* text) { return outspan_object_show(object_in(env, object), text); });
}

JNIEXPORT jobject Java_outspan_Native_members(JNIEnv* env, jclass, jobject object) {
  return value_of(env, [&](auto* names) { return outspan_object_members(object_in(env, object), names); });
}

JNIEXPORT jboolean Java_outspan_Native_hasMember(JNIEnv* env, jclass, jobject object, jbyteArray name) {
  return guarded(
      env, [&] { return outspan_object_has_member(object_in(env, object), text_in(env, name).c_str()); });
}

JNIEXPORT jobject Java_outspan_Native_member(JNIEnv* env, jclass, jobject object, jbyteArray name) {
  return value_of(env, [&](auto* result) {
    return outspan_object_member(object_in(env, object), text_in(env, name).c_str(), result);
  });
}

JNIEXPORT jobject Java_outspan_Native_call(JNIEnv* env, jclass, jobject object, jbyteArray member,
                                           jobject arguments) {
  return value_of(env, [&](auto* result) {
    Lender lender(env);
    const auto list = lender.lend(arguments);
    const auto* own = object_in(env, object);
    const auto status = member == nullptr ? outspan_object_call(own, list.as.items, list.count, result)
                                          : outspan_object_invoke(own, text_in(env, member).c_str(),
                                                                  list.as.items, list.count, result);
    if (status == OUTSPAN_OK) lender.write_back();
    return status;
  });
}

JNIEXPORT jobject Java_outspan_Native_get(JNIEnv* env, jclass, jobject array, jlong index) {
  return value_of(env,
                  [&](auto* result) { return outspan_object_get(object_in(env, array), index, result); });
}

JNIEXPORT jlong Java_outspan_Native_getBits(JNIEnv* env, jclass, jobject array, jlong index) {
  const auto* object = object_in(env, array);
  outspan_value number{};
  if (outspan_object_try_get(object, index, &number) == 0)
    guarded(env, [&] { check(env, outspan_object_get(object, index, &number)); });
  return number.as.integer;
}

JNIEXPORT void Java_outspan_Native_set(JNIEnv* env, jclass, jobject array, jlong index, jobject value) {
  guarded(env, [&] { store(env, array, index, Lender(env).lend(value)); });
}

JNIEXPORT void Java_outspan_Native_setInteger(JNIEnv* env, jclass, jobject array, jlong index, jlong value) {
  store(env, array, index, outspan_integer(value));
}

JNIEXPORT void Java_outspan_Native_setReal(JNIEnv* env, jclass, jobject array, jlong index, jdouble value) {
  store(env, array, index, outspan_real(value));
}

}  // extern "C"
