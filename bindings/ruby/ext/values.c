#include "values.h"

#include <ruby/encoding.h>

#include "errand.h"

/* The arguments of a call are one more list around the deepest. */
enum { kDeepestList = 33 };

typedef struct Loan {
  struct Loan* earlier;
  outspan_object* handle;
  outspan_value memory[];
} Loan;

static void free_foreign(void* data) {
  Foreign* foreign = data;
  outspan_object_release(foreign->handle);
  rb_gc_adjust_memory_usage(-(ssize_t)foreign->info.owned_bytes);
  xfree(foreign);
}

static size_t size_of_foreign(const void* data) {
  return sizeof(Foreign) + ((const Foreign*)data)->info.owned_bytes;
}

static const rb_data_type_t foreign_type = {.wrap_struct_name = "Outspan::ForeignObject",
                                            .function = {.dfree = free_foreign, .dsize = size_of_foreign},
                                            .flags = RUBY_TYPED_FREE_IMMEDIATELY | RUBY_TYPED_WB_PROTECTED};

const Foreign* foreign_of(VALUE object) { return rb_check_typeddata(object, &foreign_type); }

static const char* class_for(const outspan_object_info* info) {
  if (info->length >= 0) return "Outspan::DeviceArray";
  return info->is_map ? "Outspan::Map" : "Outspan::ForeignObject";
}

static VALUE wrapped(const outspan_object* handle) {
  outspan_object_info info;
  check(outspan_object_describe(handle, &info));
  Foreign* foreign = NULL;
  VALUE object = TypedData_Make_Struct(rb_path2class(class_for(&info)), Foreign, &foreign_type, foreign);
  *foreign = (Foreign){outspan_object_retain(handle), info};
  rb_gc_adjust_memory_usage((ssize_t)info.owned_bytes);
  return object;
}

VALUE to_ruby(const outspan_value* value) {
  switch (value->kind) {
    case OUTSPAN_VALUE_BOOLEAN: return value->as.integer != 0 ? Qtrue : Qfalse;
    case OUTSPAN_VALUE_INTEGER: return LL2NUM(value->as.integer);
    case OUTSPAN_VALUE_UNSIGNED: return ULL2NUM(value->as.unsigned_integer);
    case OUTSPAN_VALUE_REAL: return DBL2NUM(value->as.real);
    case OUTSPAN_VALUE_TEXT: return rb_utf8_str_new(value->as.text, (long)value->count);
    case OUTSPAN_VALUE_OBJECT: return wrapped(value->as.object);
    case OUTSPAN_VALUE_LIST:
    case OUTSPAN_VALUE_STORE: {
      VALUE items = rb_ary_new_capa((long)value->count);
      for (size_t i = 0; i < value->count; ++i) rb_ary_push(items, to_ruby(&value->as.items[i]));
      return items;
    }
    default: return Qnil;
  }
}

static Loan* new_loan(Lender* lender, size_t bytes) {
  Loan* loan = xmalloc(sizeof(Loan) + bytes);
  loan->earlier = lender->latest;
  loan->handle = NULL;
  return lender->latest = loan;
}

void end_loans(Lender* lender) {
  while (lender->latest != NULL) {
    Loan* loan = lender->latest;
    lender->latest = loan->earlier;
    outspan_object_release(loan->handle);
    xfree(loan);
  }
}

/* Beyond 64 bits it is a real, which no integer type takes. */
static outspan_value large_integer(VALUE integer) {
  uint64_t magnitude = 0;
  const int sign =
      rb_integer_pack(integer, &magnitude, 1, sizeof magnitude, 0, INTEGER_PACK_NATIVE_BYTE_ORDER);
  if (sign == 1) return (outspan_value){.kind = OUTSPAN_VALUE_UNSIGNED, .as.unsigned_integer = magnitude};
  if (sign == -1 && magnitude - 1 <= INT64_MAX) return outspan_integer(-(int64_t)(magnitude - 1) - 1);
  return outspan_real(rb_big2dbl(integer));
}

static outspan_value lend_text(Lender* lender, VALUE string) {
  VALUE text = rb_str_export_to_enc(string, rb_utf8_encoding());
  const size_t bytes = RSTRING_LEN(text);
  char* copy = (char*)new_loan(lender, bytes + 1)->memory;
  memcpy(copy, RSTRING_PTR(text), bytes);
  copy[bytes] = '\0';
  RB_GC_GUARD(text);
  return (outspan_value){.kind = OUTSPAN_VALUE_TEXT, .as.text = copy, .count = bytes};
}

static outspan_value lend_at(Lender* lender, VALUE value, int depth) {
  if (RB_FIXNUM_P(value)) return outspan_integer(FIX2LONG(value));
  switch (rb_type(value)) {
    case T_NIL: return outspan_value_of_kind(OUTSPAN_VALUE_NONE, 0);
    case T_TRUE:
    case T_FALSE: return outspan_boolean(value == Qtrue);
    case T_BIGNUM: return large_integer(value);
    case T_FLOAT: return outspan_real(RFLOAT_VALUE(value));
    case T_STRING: return lend_text(lender, value);
    case T_SYMBOL: return lend_text(lender, rb_sym2str(value));
    case T_ARRAY: {
      if (depth == kDeepestList)
        fail(OUTSPAN_ARGUMENT_ERROR, "A list is nested more than 32 deep, or holds itself. Flatten it.");
      const long count = RARRAY_LEN(value);
      outspan_value* items = new_loan(lender, count * sizeof *items)->memory;
      for (long i = 0; i < count; ++i) items[i] = lend_at(lender, rb_ary_entry(value, i), depth + 1);
      return outspan_list(items, count);
    }
    default: break;
  }
  if (rb_typeddata_is_kind_of(value, &foreign_type)) {
    Loan* loan = new_loan(lender, 0);
    loan->handle = outspan_object_retain(foreign_of(value)->handle);
    return (outspan_value){.kind = OUTSPAN_VALUE_OBJECT, .as.object = loan->handle};
  }
  if (rb_respond_to(value, rb_intern("to_path"))) return lend_text(lender, rb_get_path(value));
  return outspan_value_of_kind(OUTSPAN_VALUE_FOREIGN, 0);
}

outspan_value lend(Lender* lender, VALUE value) { return lend_at(lender, value, 0); }
