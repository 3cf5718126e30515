#pragma once
#include <array>
#include <string_view>

/// The contents of the built-in headers, as data for `prelude_for`. Their own identifiers are reserved ones,
/// which no -D can touch.
namespace outspan::builtin {

/// A name, and then its value.
inline constexpr std::string_view kMacros = R"(
INFINITY __builtin_bit_cast(float, 0x7f800000)
NAN __builtin_bit_cast(float, 0x7fc00000)
HUGE_VALF __builtin_bit_cast(float, 0x7f800000)
HUGE_VAL __builtin_bit_cast(double, 0x7ff0000000000000LL)
MAXFLOAT 3.40282346638528859812e+38F
M_E 2.7182818284590452354
M_LOG2E 1.4426950408889634074
M_LOG10E 0.43429448190325182765
M_LN2 0.69314718055994530942
M_LN10 2.30258509299404568402
M_PI 3.14159265358979323846
M_PI_2 1.57079632679489661923
M_PI_4 0.78539816339744830962
M_1_PI 0.31830988618379067154
M_2_PI 0.63661977236758134308
M_2_SQRTPI 1.12837916709551257390
M_SQRT2 1.41421356237309504880
M_SQRT1_2 0.70710678118654752440
FLT_RADIX 2
FLT_MANT_DIG 24
FLT_DIG 6
FLT_MIN_EXP (-125)
FLT_MAX_EXP 128
FLT_MIN_10_EXP (-37)
FLT_MAX_10_EXP 38
FLT_MIN 1.17549435082228750797e-38F
FLT_MAX 3.40282346638528859812e+38F
FLT_EPSILON 1.1920928955078125e-7F
FLT_TRUE_MIN 1.40129846432481707092e-45F
DBL_MANT_DIG 53
DBL_DIG 15
DBL_MIN_EXP (-1021)
DBL_MAX_EXP 1024
DBL_MIN_10_EXP (-307)
DBL_MAX_10_EXP 308
DBL_MIN 2.22507385850720138309e-308
DBL_MAX 1.79769313486231570815e+308
DBL_EPSILON 2.22044604925031308085e-16
DBL_TRUE_MIN 4.94065645841246544177e-324
__FLT_MIN__ 1.17549435082228750797e-38F
__FLT_MAX__ 3.40282346638528859812e+38F
__FLT_EPSILON__ 1.1920928955078125e-7F
__DBL_MAX__ 1.79769313486231570815e+308
__INT_MAX__ 2147483647
CHAR_BIT 8
CHAR_MIN (-128)
CHAR_MAX 127
SCHAR_MIN (-128)
SCHAR_MAX 127
UCHAR_MAX 255
SHRT_MIN (-32768)
SHRT_MAX 32767
USHRT_MAX 65535
INT_MIN (-2147483647 - 1)
INT_MAX 2147483647
UINT_MAX 4294967295U
LONG_MIN (-9223372036854775807L - 1)
LONG_MAX 9223372036854775807L
ULONG_MAX 18446744073709551615UL
LLONG_MIN (-9223372036854775807LL - 1)
LLONG_MAX 9223372036854775807LL
ULLONG_MAX 18446744073709551615ULL
LONG_LONG_MAX 9223372036854775807LL
ULONG_LONG_MAX 18446744073709551615ULL
INT8_MIN (-128)
INT8_MAX 127
UINT8_MAX 255
INT16_MIN (-32768)
INT16_MAX 32767
UINT16_MAX 65535
INT32_MIN (-2147483647 - 1)
INT32_MAX 2147483647
UINT32_MAX 4294967295U
INT64_MIN (-9223372036854775807L - 1)
INT64_MAX 9223372036854775807L
UINT64_MAX 18446744073709551615UL
INTMAX_MAX 9223372036854775807L
INTPTR_MAX 9223372036854775807L
UINTPTR_MAX 18446744073709551615UL
PTRDIFF_MAX 9223372036854775807L
SIZE_MAX 18446744073709551615UL
INT8_C(x) x
UINT8_C(x) x
INT16_C(x) x
UINT16_C(x) x
INT32_C(x) x
UINT32_C(x) x##U
INT64_C(x) x##L
UINT64_C(x) x##UL
PRId32 "d"
PRIi32 "i"
PRIu32 "u"
PRIx32 "x"
PRIX32 "X"
PRId64 "ld"
PRIi64 "li"
PRIu64 "lu"
PRIx64 "lx"
PRIX64 "lX"
RAND_MAX 2147483647
EXIT_SUCCESS 0
EXIT_FAILURE 1
EOF (-1)
CLOCKS_PER_SEC 1000000L
CUDA_VERSION CUDART_VERSION
offsetof(type, member) ((size_t)__INTADDR__(&((type*)0)->member))
)";

struct Group {
  std::string_view names, meaning;
};

/// Types, which std has too. The first that names one counts.
inline constexpr auto kTypes = std::to_array<Group>({
    {"int8_t int_least8_t int_fast8_t", "signed char"},
    {"uint8_t uint_least8_t uint_fast8_t u_char u_int8_t", "unsigned char"},
    {"int16_t int_least16_t", "short"},
    {"uint16_t uint_least16_t ushort u_short u_int16_t", "unsigned short"},
    {"int32_t int_least32_t", "int"},
    {"uint32_t uint_least32_t uint u_int u_int32_t", "unsigned int"},
    {"int64_t int_least64_t int_fast16_t int_fast32_t int_fast64_t intptr_t intmax_t ssize_t off_t time_t",
     "long"},
    {"uint64_t uint_least64_t uint_fast16_t uint_fast32_t uint_fast64_t uintptr_t uintmax_t ulong u_long "
     "u_int64_t",
     "unsigned long"},
    {"float_t", "float"},
    {"double_t", "double"},
    {"nullptr_t", "decltype(nullptr)"},
    {"FILE", "struct _IO_FILE"},
});

/// Where libcu++ disagrees with Linux. It declares them too, so they must match.
inline constexpr auto kTypesOfLibcudacxx = std::to_array<Group>({
    {"int_fast16_t", "short"},
    {"uint_fast16_t", "unsigned short"},
    {"int_fast32_t", "int"},
    {"uint_fast32_t", "unsigned int"},
    {"int64_t int_least64_t int_fast64_t intptr_t intmax_t", "long long"},
    {"uint64_t uint_least64_t uint_fast64_t uintptr_t uintmax_t", "unsigned long long"},
});

/// NVRTC has these for float and for double. The standard also takes integers and mixed arguments, as
/// doubles. Each also has a form whose name ends in f.
inline constexpr auto kMathsByArguments = std::to_array<std::string_view>({
    "acos acosh asin asinh atan atanh cbrt ceil cos cosh erf erfc exp exp2 expm1 fabs floor ilogb isfinite "
    "isinf isnan lgamma llrint llround log log10 log1p log2 logb lrint lround nearbyint rint round signbit "
    "sin sinh sqrt tan tanh tgamma trunc",
    "atan2 copysign fdim fmax fmin fmod hypot nextafter pow remainder",
    "fma",
});

inline constexpr std::string_view kNumberTest = R"(
template <class> struct __outspan_number {};
#define __OUTSPAN_NUMBER(_T) template <> struct __outspan_number<_T> { typedef void __yes; };
__OUTSPAN_NUMBER(bool) __OUTSPAN_NUMBER(char) __OUTSPAN_NUMBER(signed char) __OUTSPAN_NUMBER(unsigned char)
__OUTSPAN_NUMBER(short) __OUTSPAN_NUMBER(unsigned short) __OUTSPAN_NUMBER(int) __OUTSPAN_NUMBER(unsigned)
__OUTSPAN_NUMBER(long) __OUTSPAN_NUMBER(unsigned long) __OUTSPAN_NUMBER(long long)
__OUTSPAN_NUMBER(unsigned long long) __OUTSPAN_NUMBER(float) __OUTSPAN_NUMBER(double)
)";

/// NVRTC declares these outside std only.
inline constexpr std::string_view kGlobalsOfStd =
    "size_t ptrdiff_t clock_t clock printf malloc free memcpy memset abs labs llabs frexp frexpf ldexp "
    "ldexpf modf modff scalbn scalbnf scalbln remquo nan nanf";

/// Parts of std that are common and small. Any header of libcu++ takes fifty times as long as a plain kernel.
inline constexpr auto kSmallParts = std::to_array<Group>({
    {"min", R"(
template <class _T> __device__ constexpr const _T& min(const _T& __a, const _T& __b) {
  return __b < __a ? __b : __a;
}
template <class _T, class _Less> __device__ constexpr const _T& min(const _T& __a, const _T& __b, _Less __less) {
  return __less(__b, __a) ? __b : __a;
}
template <class _T> __device__ constexpr _T min(initializer_list<_T> __all) {
  _T __least = *__all.begin();
  for (const _T& __one : __all) if (__one < __least) __least = __one;
  return __least;
})"},
    {"max", R"(
template <class _T> __device__ constexpr const _T& max(const _T& __a, const _T& __b) {
  return __a < __b ? __b : __a;
}
template <class _T, class _Less> __device__ constexpr const _T& max(const _T& __a, const _T& __b, _Less __less) {
  return __less(__a, __b) ? __b : __a;
}
template <class _T> __device__ constexpr _T max(initializer_list<_T> __all) {
  _T __most = *__all.begin();
  for (const _T& __one : __all) if (__most < __one) __most = __one;
  return __most;
})"},
    {"clamp", R"(
template <class _T> __device__ constexpr const _T& clamp(const _T& __x, const _T& __low, const _T& __high) {
  return __x < __low ? __low : __high < __x ? __high : __x;
})"},
    {"swap", R"(
template <class _T> __device__ constexpr void swap(_T& __a, _T& __b) {
  _T __old = static_cast<_T&&>(__a);
  __a = static_cast<_T&&>(__b);
  __b = static_cast<_T&&>(__old);
}
template <class _T, ::size_t _N> __device__ constexpr void swap(_T (&__a)[_N], _T (&__b)[_N]) {
  for (::size_t __i = 0; __i < _N; ++__i) swap(__a[__i], __b[__i]);
})"},
    {"numeric_limits", R"(
template <class _T> struct numeric_limits { static constexpr bool is_specialized = false; };
template <class _T> struct numeric_limits<const _T> : numeric_limits<_T> {};
template <class _T> struct numeric_limits<volatile _T> : numeric_limits<_T> {};
template <class _T> struct numeric_limits<const volatile _T> : numeric_limits<_T> {};
#define __OUTSPAN_LIMITS(_T, _Real, _Digits, _Exponent, _Min, _Max, _Epsilon, _Tiny, _Infinity, _Nan) \
  template <> struct numeric_limits<_T> { \
    static constexpr bool is_specialized = true, is_bounded = true, is_signed = (_T)(-1) < (_T)(0), \
        is_integer = !_Real, is_exact = !_Real, is_iec559 = _Real, has_infinity = _Real, \
        has_quiet_NaN = _Real, is_modulo = !is_signed && _Digits > 1; \
    static constexpr int radix = 2, digits = _Digits, digits10 = (digits - _Real) * 30103 / 100000, \
        max_digits10 = _Real ? 2 + digits * 30103 / 100000 : 0, max_exponent = _Exponent, \
        min_exponent = _Real ? 3 - _Exponent : 0, max_exponent10 = max_exponent * 30103 / 100000, \
        min_exponent10 = _Real ? 1 - max_exponent10 : 0; \
    __device__ static constexpr _T min() noexcept { return _Min; } \
    __device__ static constexpr _T max() noexcept { return _Max; } \
    __device__ static constexpr _T lowest() noexcept { return _Real ? (_T)(-max()) : min(); } \
    __device__ static constexpr _T epsilon() noexcept { return _Epsilon; } \
    __device__ static constexpr _T round_error() noexcept { return (_T)(_Real * 0.5); } \
    __device__ static constexpr _T denorm_min() noexcept { return _Tiny; } \
    __device__ static constexpr _T infinity() noexcept { return _Infinity; } \
    __device__ static constexpr _T quiet_NaN() noexcept { return _Nan; } \
  };
#define __OUTSPAN_INTEGER(_T) \
  __OUTSPAN_LIMITS(_T, 0, (8 * sizeof(_T) - ((_T)(-1) < (_T)(0))), 0, (_T)(~max()), (_T)(~0ULL >> (64 - digits)), 0, 0, 0, 0)
__OUTSPAN_INTEGER(char) __OUTSPAN_INTEGER(signed char) __OUTSPAN_INTEGER(unsigned char)
__OUTSPAN_INTEGER(short) __OUTSPAN_INTEGER(unsigned short) __OUTSPAN_INTEGER(int) __OUTSPAN_INTEGER(unsigned)
__OUTSPAN_INTEGER(long) __OUTSPAN_INTEGER(unsigned long) __OUTSPAN_INTEGER(long long)
__OUTSPAN_INTEGER(unsigned long long)
__OUTSPAN_LIMITS(bool, 0, 1, 0, false, true, 0, 0, 0, 0)
__OUTSPAN_LIMITS(float, 1, 24, 128, 1.17549435082228750797e-38F, 3.40282346638528859812e+38F,
    1.1920928955078125e-7F, __builtin_bit_cast(float, 1), __builtin_bit_cast(float, 0x7f800000),
    __builtin_bit_cast(float, 0x7fc00000))
__OUTSPAN_LIMITS(double, 1, 53, 1024, 2.22507385850720138309e-308, 1.79769313486231570815e+308,
    2.22044604925031308085e-16, __builtin_bit_cast(double, 1LL),
    __builtin_bit_cast(double, 0x7ff0000000000000LL), __builtin_bit_cast(double, 0x7ff8000000000000LL)))"},
    {"numbers", R"(
namespace numbers {
#define __OUTSPAN_CONSTANT(_Name, _Value) \
  template <class _T> constexpr _T _Name##_v = _T(_Value); constexpr double _Name = _Value;
__OUTSPAN_CONSTANT(e, 2.7182818284590452354) __OUTSPAN_CONSTANT(log2e, 1.4426950408889634074)
__OUTSPAN_CONSTANT(log10e, 0.43429448190325182765) __OUTSPAN_CONSTANT(pi, 3.14159265358979323846)
__OUTSPAN_CONSTANT(inv_pi, 0.31830988618379067154) __OUTSPAN_CONSTANT(inv_sqrtpi, 0.56418958354775628695)
__OUTSPAN_CONSTANT(ln2, 0.69314718055994530942) __OUTSPAN_CONSTANT(ln10, 2.30258509299404568402)
__OUTSPAN_CONSTANT(sqrt2, 1.41421356237309504880) __OUTSPAN_CONSTANT(sqrt3, 1.73205080756887729353)
__OUTSPAN_CONSTANT(inv_sqrt3, 0.57735026918962576451) __OUTSPAN_CONSTANT(egamma, 0.57721566490153286061)
__OUTSPAN_CONSTANT(phi, 1.61803398874989484820)
})"},
});

/// The rest of std is libcu++'s, by header. A name also stands for its forms that end in _t and _v.
inline constexpr auto kPartsOfLibcudacxx = std::to_array<Group>({
    {"integral_constant bool_constant true_type false_type enable_if conditional void_t is_same is_void "
     "is_integral is_floating_point is_arithmetic is_signed is_unsigned is_pointer is_reference is_array "
     "is_lvalue_reference is_rvalue_reference is_enum is_class is_union is_function is_fundamental is_scalar "
     "is_const is_volatile is_empty is_trivial is_standard_layout is_trivially_copyable is_base_of "
     "is_convertible is_constructible is_default_constructible is_copy_constructible is_move_constructible "
     "is_assignable is_trivially_destructible is_trivially_constructible is_invocable invoke_result "
     "remove_const remove_volatile remove_cv remove_cvref remove_reference remove_pointer remove_extent "
     "remove_all_extents add_const add_pointer add_lvalue_reference add_rvalue_reference make_signed "
     "make_unsigned decay common_type underlying_type alignment_of aligned_storage extent rank conjunction "
     "disjunction negation type_identity is_constant_evaluated",
     "type_traits"},
    {"pair make_pair declval exchange as_const integer_sequence index_sequence make_integer_sequence "
     "make_index_sequence index_sequence_for to_underlying",
     "utility"},
    {"tuple make_tuple tie forward_as_tuple tuple_cat apply get ignore tuple_size tuple_element", "tuple"},
    {"array to_array", "array"},
    {"begin end size data distance advance next prev iterator iterator_traits input_iterator_tag "
     "forward_iterator_tag bidirectional_iterator_tag random_access_iterator_tag",
     "iterator"},
    {"complex real imag conj norm arg polar proj", "complex"},
    {"plus minus multiplies divides modulus negate equal_to not_equal_to less greater less_equal "
     "greater_equal logical_and logical_or logical_not bit_and bit_or bit_xor identity invoke ref cref "
     "reference_wrapper",
     "functional"},
    {"bit_cast popcount countl_zero countl_one countr_zero countr_one has_single_bit bit_ceil bit_floor "
     "bit_width rotl rotr byteswap",
     "bit"},
    {"accumulate inner_product iota partial_sum gcd lcm midpoint", "numeric"},
    {"copy copy_n fill fill_n find find_if count count_if all_of any_of none_of equal for_each transform "
     "reverse min_element max_element minmax lower_bound upper_bound binary_search",
     "algorithm"},
    {"isnormal fpclassify lerp", "cmath"},
    {"byte to_integer", "cstddef"},
    {"optional nullopt make_optional", "optional"},
    {"span dynamic_extent", "span"},
    {"integral floating_point signed_integral unsigned_integral same_as convertible_to", "concepts"},
});

/// The parts of Thrust that NVRTC can compile, by header.
inline constexpr auto kPartsOfThrust = std::to_array<Group>({
    {"complex", "complex.h"},
    {"pair make_pair", "pair.h"},
    {"tuple make_tuple get tie", "tuple.h"},
    {"plus minus multiplies divides negate maximum minimum less greater equal_to", "functional.h"},
    {"swap", "swap.h"},
});

/// Declared only once NVRTC has missed them: what a host library's header would have brought with it, and
/// functions that CUDA has dropped.
inline constexpr auto kLastResorts = std::to_array<Group>({
    {"half half2 __half __half2 __float2half __half2float", "#include <cuda_fp16.h>"},
    {"nv_bfloat16 nv_bfloat162 __nv_bfloat16 __nv_bfloat162", "#include <cuda_bf16.h>"},
    {"cuComplex cuFloatComplex cuDoubleComplex", "#include <cuComplex.h>"},
    {"cufftComplex cufftDoubleComplex cufftReal cufftDoubleReal",
     "#include <cuComplex.h>\ntypedef cuComplex cufftComplex; typedef cuDoubleComplex cufftDoubleComplex;\n"
     "typedef float cufftReal; typedef double cufftDoubleReal;"},
    {"CUtexObject CUsurfObject CUdeviceptr",
     "typedef unsigned long long CUtexObject, CUsurfObject, CUdeviceptr;"},
    {"saturate", "inline __device__ float saturate(float __x) { return __saturatef(__x); }"},
    {"__shfl __shfl_up __shfl_down __shfl_xor __any __all __ballot", R"(
#define __shfl(...) __shfl_sync(__activemask(), __VA_ARGS__)
#define __shfl_up(...) __shfl_up_sync(__activemask(), __VA_ARGS__)
#define __shfl_down(...) __shfl_down_sync(__activemask(), __VA_ARGS__)
#define __shfl_xor(...) __shfl_xor_sync(__activemask(), __VA_ARGS__)
#define __any(...) __any_sync(__activemask(), __VA_ARGS__)
#define __all(...) __all_sync(__activemask(), __VA_ARGS__)
#define __ballot(...) __ballot_sync(__activemask(), __VA_ARGS__))"},
});

}  // namespace outspan::builtin
