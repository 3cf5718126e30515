/* The values of outspan/polyglot.h as Ruby's own. */
#pragma once
#include <outspan/polyglot.h>
#include <ruby.h>

/* What an Outspan::ForeignObject holds. */
typedef struct Foreign {
  outspan_object* handle;
  outspan_object_info info;
} Foreign;

/* Owns copies of all that lent values point to, as other threads may change or collect the originals. */
typedef struct Lender {
  struct Loan* latest;
} Lender;

const Foreign* foreign_of(VALUE object);
VALUE to_ruby(const outspan_value* value);

/* It may raise, so the caller must ensure `end_loans`. */
outspan_value lend(Lender* lender, VALUE value);
void end_loans(Lender* lender);
