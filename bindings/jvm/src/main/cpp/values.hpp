#pragma once
#include <jni.h>
#include <outspan/polyglot.h>

#include <cstddef>
#include <deque>
#include <string>
#include <vector>

/// Carries the values of outspan/polyglot.h over JNI. What they mean to Java is decided in Java.
namespace binding {

/// A Java exception is pending, and the native method must return.
struct Pending {};

/// Finds the Java classes and their members, once.
void find_java_classes(JNIEnv* env);

/// Throws the failure as a Java exception.
void check(JNIEnv* env, outspan_status status);

/// What an `outspan.Handle` owns. It is not released while the native method has the handle as an argument.
void* address_in(JNIEnv* env, jobject handle);

std::string text_in(JNIEnv* env, jbyteArray utf8);

struct Result : outspan_value {
  Result() : outspan_value{} {}
  Result(const Result&) = delete;
  Result& operator=(const Result&) = delete;
  ~Result() { outspan_value_release(this); }
};

/// What `outspan.Results` takes.
jobject to_java(JNIEnv* env, const outspan_value& value);

/// Holds the memory of arguments during a call. Java's arrays are copied: a call may wait for long, and
/// pinning them would stop the garbage collector meanwhile.
class Lender {
public:
  explicit Lender(JNIEnv* env) : env_(env) {}

  /// Takes an `outspan.Argument`.
  outspan_value lend(jobject argument);
  /// Copies a writable buffer into the Java array that it was made from.
  void write_back() const;

private:
  JNIEnv* env_;
  std::deque<std::vector<outspan_value>> lists_;
  std::deque<std::string> texts_;
  std::deque<std::vector<std::byte>> buffers_;
  jarray target_ = nullptr;
  const std::vector<std::byte>* written_ = nullptr;
};

}  // namespace binding
