/* GrOUT's and GrCUDA's languages in C. The bindings for other languages only translate these values.
 *
 * The rules of outspan.h hold here too. Arguments are borrowed for the call. Each result must be given to
 * outspan_value_release, which does nothing for a number. */
#ifndef OUTSPAN_POLYGLOT_H
#define OUTSPAN_POLYGLOT_H

/* NOLINTBEGIN(modernize-*, performance-enum-size): this header is C. */
#include <outspan/outspan.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The languages `controller` and `grcuda`, which connect when first used, and `js`, for functions that fill
 * arrays. */
typedef struct outspan_polyglot outspan_polyglot;
/* A namespace, a function, an array, a kernel, a device, a stream or a map. It keeps its language alive, and
 * an array is freed when the last handle to it or to one of its rows is released. */
typedef struct outspan_object outspan_object;

typedef enum outspan_value_kind {
  OUTSPAN_VALUE_NONE,
  OUTSPAN_VALUE_BOOLEAN,  /* `integer` is 0 or 1 */
  OUTSPAN_VALUE_INTEGER,  /* `integer` */
  OUTSPAN_VALUE_UNSIGNED, /* `unsigned_integer`; a result has this kind only beyond INT64_MAX */
  OUTSPAN_VALUE_REAL,     /* `real` */
  OUTSPAN_VALUE_TEXT,     /* `count` bytes of UTF-8 at `text`; in a result, a NUL follows them */
  OUTSPAN_VALUE_OBJECT,   /* `object` */
  OUTSPAN_VALUE_LIST,     /* `count` values at `items`, nested at most 32 deep */
  /* Only as an argument: a list of `count` numbers of type `element`, at `data`. copyTo writes them. */
  OUTSPAN_VALUE_BUFFER,
  OUTSPAN_VALUE_CONST_BUFFER, /* The same, but copyTo refuses it. */
  /* Only as an argument: what no other kind fits, so that the callee can say what it wanted instead. */
  OUTSPAN_VALUE_FOREIGN,
  /* Only as the result of copyTo with a list: like a list, whose items the caller is to store in its own
   * first argument, from the start. */
  OUTSPAN_VALUE_STORE
} outspan_value_kind;

typedef enum outspan_element {
  OUTSPAN_INT8,
  OUTSPAN_INT16,
  OUTSPAN_INT32,
  OUTSPAN_INT64,
  OUTSPAN_UINT8,
  OUTSPAN_UINT16,
  OUTSPAN_UINT32,
  OUTSPAN_UINT64,
  OUTSPAN_FLOAT32,
  OUTSPAN_FLOAT64
} outspan_element;

typedef struct outspan_value {
  outspan_value_kind kind;
  outspan_element element;
  union {
    int64_t integer;
    uint64_t unsigned_integer;
    double real;
    const char* text;
    outspan_object* object;
    const struct outspan_value* items;
    void* data;
  } as;
  size_t count;
} outspan_value;

/* Releases all that a result holds, and leaves it as OUTSPAN_VALUE_NONE. */
OUTSPAN_API void outspan_value_release(outspan_value* value);

/* Languages */

/* Options are named "controller.WorkersNetInfo", "grcuda.NumberOfGPUs", or "outspan." and an option of
 * outspan_connect; "log.*" is ignored. They beat the NAME=VALUE lines of the variable
 * OUTSPAN_POLYGLOT_OPTIONS, in which `outspan node` and `outspan python` pass on their flags. */
OUTSPAN_API outspan_status outspan_polyglot_open(const outspan_pair* options, size_t count,
                                                 outspan_polyglot** polyglot);
/* A list of the full names of the options of "controller" or "grcuda". */
OUTSPAN_API outspan_status outspan_polyglot_options(const char* language, outspan_value* names);
/* Both are texts. They are values so that a wrong one gets the same error in every binding. */
OUTSPAN_API outspan_status outspan_polyglot_eval(outspan_polyglot* polyglot, outspan_value language,
                                                 outspan_value expression, outspan_value* result);
/* Closes each language as outspan_close does, and writes the timers and the graph if they were asked for.
 * Closing twice is harmless. */
OUTSPAN_API outspan_status outspan_polyglot_close(outspan_polyglot* polyglot);
OUTSPAN_API void outspan_polyglot_release(outspan_polyglot* polyglot);

/* Objects */

/* It never changes, and `type` is valid for ever, and `shape` as long as the handle. */
typedef struct outspan_object_info {
  const char* type; /* "DeviceArray", "Kernel", "Function", "Namespace", "Map", ... */
  int is_callable;
  int is_map;              /* whether its members are entries, which a language may also index by name */
  int64_t length;          /* how many elements it has, or -1 if it is not like a list */
  size_t dimensions;       /* 0 unless it is an array; its elements are numbers if this is 1 */
  outspan_element element; /* of an array */
  uint64_t owned_bytes;    /* for a garbage collector to weigh; 0 for a row */
  const uint64_t* shape;   /* a size for each dimension */
} outspan_object_info;

OUTSPAN_API outspan_status outspan_object_describe(const outspan_object* object, outspan_object_info* info);
/* A short text for people. It never waits. */
OUTSPAN_API outspan_status outspan_object_show(const outspan_object* object, outspan_value* text);
/* Another handle to the same object, such as one that outlives the result that it came in. */
OUTSPAN_API outspan_object* outspan_object_retain(const outspan_object* object);
/* It never waits, so a finalizer may call it. */
OUTSPAN_API void outspan_object_release(outspan_object* object);

OUTSPAN_API outspan_status outspan_object_call(const outspan_object* object, const outspan_value* arguments,
                                               size_t count, outspan_value* result);

/* A list of names. */
OUTSPAN_API outspan_status outspan_object_members(const outspan_object* object, outspan_value* names);
/* Also true for the names that Outspan knows only to refuse them, such as BLAS. */
OUTSPAN_API int outspan_object_has_member(const outspan_object* object, const char* name);
/* A method is a member that can be called. No member can be assigned. */
OUTSPAN_API outspan_status outspan_object_member(const outspan_object* object, const char* name,
                                                 outspan_value* result);
/* Reads a member, and calls it. */
OUTSPAN_API outspan_status outspan_object_invoke(const outspan_object* object, const char* name,
                                                 const outspan_value* arguments, size_t count,
                                                 outspan_value* result);

/* Indices start at 0, and any outside the length is an OUTSPAN_INDEX_ERROR. */
OUTSPAN_API outspan_status outspan_object_get(const outspan_object* object, int64_t index,
                                              outspan_value* result);
OUTSPAN_API outspan_status outspan_object_set(const outspan_object* object, int64_t index,
                                              const outspan_value* value);
/* For an interpreter that must drop a lock before it waits. They return 1 if that was done at once, as it
 * mostly is. Otherwise they do nothing, and the two above do it or say why not. */
OUTSPAN_API int outspan_object_try_get(const outspan_object* object, int64_t index, outspan_value* result);
OUTSPAN_API int outspan_object_try_set(const outspan_object* object, int64_t index,
                                       const outspan_value* value);

/* Arguments */

static inline outspan_value outspan_value_of_kind(outspan_value_kind kind, size_t count) {
  const outspan_value value = {kind, OUTSPAN_INT8, {0}, count};
  return value;
}
static inline outspan_value outspan_boolean(int truth) {
  outspan_value value = outspan_value_of_kind(OUTSPAN_VALUE_BOOLEAN, 0);
  value.as.integer = truth != 0 ? 1 : 0;
  return value;
}
static inline outspan_value outspan_integer(int64_t integer) {
  outspan_value value = outspan_value_of_kind(OUTSPAN_VALUE_INTEGER, 0);
  value.as.integer = integer;
  return value;
}
static inline outspan_value outspan_real(double real) {
  outspan_value value = outspan_value_of_kind(OUTSPAN_VALUE_REAL, 0);
  value.as.real = real;
  return value;
}
static inline outspan_value outspan_text(const char* text) {
  outspan_value value = outspan_value_of_kind(OUTSPAN_VALUE_TEXT, __builtin_strlen(text));
  value.as.text = text;
  return value;
}
static inline outspan_value outspan_list(const outspan_value* items, size_t count) {
  outspan_value value = outspan_value_of_kind(OUTSPAN_VALUE_LIST, count);
  value.as.items = items;
  return value;
}
static inline outspan_value outspan_buffer(outspan_element element, void* data, size_t count) {
  outspan_value value = outspan_value_of_kind(OUTSPAN_VALUE_BUFFER, count);
  value.element = element;
  value.as.data = data;
  return value;
}

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*, performance-enum-size) */

#endif
