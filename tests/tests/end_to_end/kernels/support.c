/* What the subjects call. It is built with no special flags. */
#include <stdint.h>
#include <string.h>

long outside_count = 5, own_guard = 0x1234;
long outside(long x) { return x + outside_count; }

/* The routines of soft floating point, which libgcc lacks on these targets. */
#define SOFT(mode, type, bits) \
    static type from_##mode(bits x) { type y; memcpy(&y, &x, sizeof y); return y; } \
    static bits to_##mode(type x) { bits y; memcpy(&y, &x, sizeof y); return y; } \
    bits __add##mode##3(bits a, bits b) { return to_##mode(from_##mode(a) + from_##mode(b)); } \
    bits __sub##mode##3(bits a, bits b) { return to_##mode(from_##mode(a) - from_##mode(b)); } \
    bits __mul##mode##3(bits a, bits b) { return to_##mode(from_##mode(a) * from_##mode(b)); } \
    bits __div##mode##3(bits a, bits b) { return to_##mode(from_##mode(a) / from_##mode(b)); } \
    int __unord##mode##2(bits a, bits b) { return __builtin_isunordered(from_##mode(a), from_##mode(b)); } \
    int __le##mode##2(bits a, bits b) { return from_##mode(a) < from_##mode(b) ? -1 : from_##mode(a) != from_##mode(b); } \
    int __ge##mode##2(bits a, bits b) { return -__le##mode##2(b, a); } \
    int __lt##mode##2(bits a, bits b) { return __le##mode##2(a, b); } \
    int __eq##mode##2(bits a, bits b) { return __le##mode##2(a, b); } \
    int __ne##mode##2(bits a, bits b) { return __le##mode##2(a, b); } \
    int __gt##mode##2(bits a, bits b) { return __ge##mode##2(a, b); } \
    int __fix##mode##si(bits a) { return from_##mode(a); } \
    long __fix##mode##di(bits a) { return from_##mode(a); } \
    bits __floatsi##mode(int a) { return to_##mode(a); } \
    bits __floatdi##mode(long a) { return to_##mode(a); }
SOFT(sf, float, uint32_t)
SOFT(df, double, uint64_t)
uint64_t __extendsfdf2(uint32_t a) { return to_df(from_sf(a)); }
uint32_t __truncdfsf2(uint64_t a) { return to_sf(from_df(a)); }

#ifdef __x86_64__
/* Calls with the stack eight bytes off the ABI's alignment. */
__asm__(".text; .globl call_misaligned; call_misaligned: call *%rdi; ret");
#else
/* Calls with marks in x9 and x10, and gives their sum afterwards. */
__asm__(".text; .globl call_marked; call_marked: stp x20, x30, [sp, -16]!; mov x9, 900; mov x10, 10; blr x0;"
        "add x0, x9, x10; ldp x20, x30, [sp], 16; ret");
#endif
