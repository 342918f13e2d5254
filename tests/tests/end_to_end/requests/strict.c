// Prints each expression whose `invalid` flag is not as IEEE 754 says.
#include <fenv.h>
#include <stdio.h>

#define CHECK(raises, type, value, expression)                                       \
  {                                                                                  \
    volatile type x = value;                                                         \
    feclearexcept(FE_ALL_EXCEPT);                                                    \
    volatile long double result = expression;                                        \
    if (!!fetestexcept(FE_INVALID) != raises) puts(#type " " #value " " #expression); \
  }

#define ALL(type, max)                                                \
  CHECK(1, type, 3e9, (int)x) CHECK(0, type, -0x1p31, (int)x)         \
  CHECK(1, type, 128, (signed char)x) CHECK(0, type, -128.5, (signed char)x) \
  CHECK(1, type, -129, (signed char)x) CHECK(1, type, 65536, (unsigned short)x) \
  CHECK(1, type, 5e9, (unsigned)x) CHECK(0, type, 3e9, (unsigned)x)   \
  CHECK(1, type, -1, (unsigned long)x) CHECK(0, type, -0.5, (unsigned long)x) \
  CHECK(0, type, 0x1p63, (unsigned long)x) CHECK(1, type, 0x1p127, (__int128)x) \
  CHECK(0, type, __builtin_nan(""), max(x, 2)) CHECK(0, type, __builtin_nan(""), __builtin_isless(x, 2)) \
  CHECK(0, type, __builtin_nan(""), x == 2) CHECK(1, type, __builtin_nan(""), x < 2)

int main(void) {
  ALL(float, __builtin_fmaxf)
  ALL(double, __builtin_fmax)
  ALL(long double, __builtin_fmaxl)
}
