/* Outspan's C API: the one door that every binding goes through.
 *
 * Any thread may call any function. A function that fails returns a status other than OUTSPAN_OK, leaves its
 * outputs alone, and describes the cause and the cure in outspan_last_error(). Each handle that a function
 * gives must be released once; releasing NULL does nothing. Every handle keeps its context alive. */
#ifndef OUTSPAN_OUTSPAN_H
#define OUTSPAN_OUTSPAN_H

/* NOLINTBEGIN(modernize-*, performance-enum-size): this header is C. */
#include <stddef.h>
#include <stdint.h>

#define OUTSPAN_API __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

typedef struct outspan_context outspan_context;
typedef struct outspan_array outspan_array;
typedef struct outspan_kernel outspan_kernel;
typedef struct outspan_mapping outspan_mapping;
typedef struct outspan_module outspan_module;
typedef struct outspan_request outspan_request;

typedef enum outspan_status {
  OUTSPAN_OK,
  OUTSPAN_COMPILE_ERROR,  /* The source does not compile, or uses what Outspan cannot run. */
  OUTSPAN_ARGUMENT_ERROR, /* The call itself is wrong, and did nothing. */
  OUTSPAN_KERNEL_ERROR,   /* A launch left an array, failed an assertion or trapped. */
  OUTSPAN_CAPACITY_ERROR, /* Something does not fit a device, host memory or a disk. */
  OUTSPAN_WORKER_ERROR,   /* A worker is unreachable, refuses the token or is lost. */
  OUTSPAN_INDEX_ERROR,    /* An index on the host is outside its array. */
  OUTSPAN_INTERRUPTED,    /* See outspan_set_interrupt_check. */
  OUTSPAN_INTERNAL_ERROR
} outspan_status;

typedef struct outspan_pair {
  const char* name;
  const char* value;
} outspan_pair;

OUTSPAN_API const char* outspan_version(void);
/* The message of this thread's latest failure; valid until its next one. */
OUTSPAN_API const char* outspan_last_error(void);
/* A waiting thread calls `check` every 50 ms, and gives up if it returns nonzero. NULL removes it. */
OUTSPAN_API void outspan_set_interrupt_check(int (*check)(void));
OUTSPAN_API void outspan_text_release(char* text);

/* Contexts */

/* An option with a NULL value is unset, and read from the variable OUTSPAN_<NAME>. */
OUTSPAN_API outspan_status outspan_connect(const outspan_pair* options, size_t count,
                                           outspan_context** context);
/* Waits for all launches, and returns the earliest failure that no call has returned yet. */
OUTSPAN_API outspan_status outspan_sync(outspan_context* context);
/* Like outspan_sync, but gives up on work that stalls for three seconds. Then it ends the context, whatever
 * it returns. Closing twice is harmless. */
OUTSPAN_API outspan_status outspan_close(outspan_context* context);
/* Ends the context without waiting. */
OUTSPAN_API void outspan_abandon(outspan_context* context);
OUTSPAN_API void outspan_context_release(outspan_context* context);
/* Both wait for all launches. The first gives a JSON object, and the second one of its top-level numbers. */
OUTSPAN_API outspan_status outspan_stats(outspan_context* context, char** json);
OUTSPAN_API outspan_status outspan_counter(outspan_context* context, const char* name, uint64_t* value);

/* Arrays. A handle is a view: a dtype, a shape and a part of some array's bytes. A dtype is written as in
 * NumPy ("float32", "<f4", "[('x', '<f4'), ('n', '<i4')]") or in C ("float", "unsigned char"). */

typedef enum outspan_index_kind {
  OUTSPAN_AT,    /* `start`; from the end if it is negative */
  OUTSPAN_SLICE, /* as in Python, so INT64_MAX and INT64_MIN stand for the ends */
  OUTSPAN_NEW_AXIS,
  OUTSPAN_ELLIPSIS
} outspan_index_kind;

typedef struct outspan_index {
  outspan_index_kind kind;
  int64_t start, stop, step;
} outspan_index;

/* The pointers are valid as long as the handle. */
typedef struct outspan_array_info {
  const char* dtype; /* as in a .npy header */
  uint64_t element_bytes, bytes;
  size_t dimensions;
  const uint64_t* shape;
} outspan_array_info;

/* Takes constant time at any size. */
OUTSPAN_API outspan_status outspan_zeros(outspan_context* context, const char* dtype, const uint64_t* shape,
                                         size_t dimensions, outspan_array** array);
/* A .npy file if `dtype` is NULL. Otherwise raw data from `offset` on, to the end if `shape` is NULL.
 * The file is read when needed, and never modified. */
OUTSPAN_API outspan_status outspan_load(outspan_context* context, const char* path, const char* dtype,
                                        const uint64_t* shape, size_t dimensions, uint64_t offset,
                                        outspan_array** array);
OUTSPAN_API outspan_status outspan_array_describe(const outspan_array* array, outspan_array_info* info);

/* These three give live views. One extent of a new shape may be -1. */
OUTSPAN_API outspan_status outspan_array_index(const outspan_array* array, const outspan_index* indices,
                                               size_t count, outspan_array** view);
OUTSPAN_API outspan_status outspan_array_reshape(const outspan_array* array, const int64_t* shape,
                                                 size_t dimensions, outspan_array** view);
OUTSPAN_API outspan_status outspan_array_view(const outspan_array* array, const char* dtype,
                                              outspan_array** view);

/* `bytes` must be the size of the whole view, whose elements are in C order. A read waits for the launches
 * that it depends on, and returns their failure. */
OUTSPAN_API outspan_status outspan_array_read(const outspan_array* array, void* elements, uint64_t bytes);
OUTSPAN_API outspan_status outspan_array_write(const outspan_array* array, const void* elements,
                                               uint64_t bytes);
OUTSPAN_API outspan_status outspan_array_fill(const outspan_array* array, const void* element,
                                              uint64_t bytes);
/* The two have one dtype and shape, and may overlap. */
OUTSPAN_API outspan_status outspan_array_assign(const outspan_array* array, const outspan_array* source);
OUTSPAN_API outspan_status outspan_array_copy(const outspan_array* array, outspan_array** copy);
/* Writes a .npy file, syncs it, and replaces the path atomically. */
OUTSPAN_API outspan_status outspan_array_save(const outspan_array* array, const char* path);
/* The same for the array as it is now, while later launches go on. */
OUTSPAN_API outspan_status outspan_array_save_async(const outspan_array* array, const char* path,
                                                    outspan_request** request);
/* Frees the array behind the view now, rather than when its last handle is released. A variable stays. */
OUTSPAN_API void outspan_array_free(const outspan_array* array);
OUTSPAN_API void outspan_array_release(outspan_array* array);

/* Requests. One that is released still completes, and outspan_sync and outspan_close wait for it. */

/* Where a get puts its elements. The memory must stay until the request is over. */
typedef struct outspan_destination {
  void* elements;         /* the first */
  uint64_t bytes;         /* of all of them, without any gaps */
  const int64_t* strides; /* in bytes, one for each dimension; NULL for C order */
  /* May be NULL. Is called once, with `owner`, when the memory is no longer needed, even if the get is
   * refused. Any thread may be the one, and it must not wait or call Outspan. */
  void (*release)(void* owner);
  void* owner;
} outspan_destination;

/* Reads the view as it is now, while later launches go on. */
OUTSPAN_API outspan_status outspan_array_get_async(const outspan_array* array,
                                                   const outspan_destination* buffer,
                                                   outspan_request** request);
/* Writes all elements, or one for all, without waiting for earlier launches. It is done with `elements` when
 * it returns. */
OUTSPAN_API outspan_status outspan_array_put_async(const outspan_array* array, const void* elements,
                                                   uint64_t bytes, outspan_request** request);
/* Gives a request that is over when all earlier writes to the view are, those of launches too. */
OUTSPAN_API outspan_status outspan_array_flush(const outspan_array* array, outspan_request** request);

/* Both return the request's failure, once it is over. The first does not wait. */
OUTSPAN_API outspan_status outspan_request_test(const outspan_request* request, int* is_over);
OUTSPAN_API outspan_status outspan_request_wait(const outspan_request* request);
OUTSPAN_API void outspan_request_release(outspan_request* request);

/* Mappings: an array's own memory, for the program to use in place. */

/* The pointers are valid as long as the handle. */
typedef struct outspan_mapping_info {
  outspan_array_info array;
  void* elements;         /* the first */
  const int64_t* strides; /* in bytes */
  int is_writable;
} outspan_mapping_info;

/* Waits for earlier launches as a read or a write does. While the mapping is open, its bytes count against
 * host_memory and stay valid, even if the array is freed or the context ends. A launch that may write them is
 * an OUTSPAN_ARGUMENT_ERROR, and so is one that may read them if the mapping is writable. */
OUTSPAN_API outspan_status outspan_array_map(const outspan_array* array, int is_writable,
                                             outspan_mapping** mapping);
OUTSPAN_API outspan_status outspan_mapping_describe(const outspan_mapping* mapping,
                                                    outspan_mapping_info* info);
/* Gives a text, to be released, with which other processes of this user on this machine can attach. */
OUTSPAN_API outspan_status outspan_mapping_share(outspan_mapping* mapping, char** handle);
/* The same memory in another process, which needs no context. It closes when the shared mapping does. */
OUTSPAN_API outspan_status outspan_attach(const char* handle, outspan_mapping** mapping);
/* Afterwards its addresses can still be used, but what they read is unspecified, and what they write is lost.
 * Closing twice is harmless. */
OUTSPAN_API void outspan_mapping_close(outspan_mapping* mapping);
/* Closes it, and gives its addresses up. */
OUTSPAN_API void outspan_mapping_release(outspan_mapping* mapping);

/* Kernels */

typedef struct outspan_source {
  const char* text;
  const char* const* options; /* for NVRTC */
  size_t option_count;
  const outspan_pair* headers; /* from the name in #include to the text */
  size_t header_count;
} outspan_source;

typedef struct outspan_geometry {
  int64_t grid[3], block[3];
  int64_t shared_bytes;
} outspan_geometry;

typedef enum outspan_argument_kind {
  OUTSPAN_ARRAY, /* a NULL array is a null pointer */
  OUTSPAN_SIGNED,
  OUTSPAN_UNSIGNED,
  OUTSPAN_REAL,
  OUTSPAN_STRUCT
} outspan_argument_kind;

/* A number is converted to the parameter's own type, or refused if it does not fit. */
typedef struct outspan_argument {
  outspan_argument_kind kind;
  union {
    const outspan_array* array;
    int64_t signed_integer;
    uint64_t unsigned_integer;
    double real;
  } value;
  /* A struct's bytes. A number may have them too, for a parameter such as __half. */
  const void* data;
  size_t bytes;
} outspan_argument;

/* `name` may be plain, "ns::k" or "k<float, 4>". `signature` may be NULL. */
OUTSPAN_API outspan_status outspan_buildkernel(outspan_context* context, const outspan_source* source,
                                               const char* name, const char* signature,
                                               outspan_kernel** kernel);
/* From a file of PTX, or a cubin or a fatbin, which need a GPU and run whole. `name` is the kernel's symbol
 * or its C++ name. `signature`, such as "pointer, sint32", may be NULL unless the file does not tell the
 * types. */
OUTSPAN_API outspan_status outspan_bindkernel(outspan_context* context, const char* path, const char* name,
                                              const char* signature, outspan_kernel** kernel);
/* Returns at once. A failure of the kernel comes from the next call that depends on it. */
OUTSPAN_API outspan_status outspan_launch(outspan_kernel* kernel, const outspan_geometry* geometry,
                                          const outspan_argument* arguments, size_t count);
/* Runs nothing. `reason` is why the launch cannot be split, or empty. Release both texts. */
OUTSPAN_API outspan_status outspan_explain(outspan_kernel* kernel, const outspan_geometry* geometry,
                                           const outspan_argument* arguments, size_t count, uint64_t* pieces,
                                           char** reason, char** table);
OUTSPAN_API void outspan_kernel_release(outspan_kernel* kernel);

/* Modules: sources whose kernels share their variables. Kernels and arrays may outlive their module. */

OUTSPAN_API outspan_status outspan_buildmodule(outspan_context* context, const outspan_source* source,
                                               outspan_module** module);
/* Takes `name` and `signature` as outspan_buildkernel does. */
OUTSPAN_API outspan_status outspan_module_kernel(outspan_module* module, const char* name,
                                                 const char* signature, outspan_kernel** kernel);
/* A __constant__, __device__ or __managed__ variable, as a live view of one dimension. `name` may be plain,
 * "ns::v" or "v<float>". */
OUTSPAN_API outspan_status outspan_module_variable(outspan_module* module, const char* name,
                                                   const char* dtype, outspan_array** array);
OUTSPAN_API void outspan_module_release(outspan_module* module);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*, performance-enum-size) */

#endif
