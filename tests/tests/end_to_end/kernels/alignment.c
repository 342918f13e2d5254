/* Entered with the stack aligned to eight bytes, and to sixteen. */
#include <stdint.h>

typedef float vector __attribute__((vector_size(16)));
long call_misaligned(long (*)(void)), outside(long);
volatile vector source = {1, 2, 3, 4};

__attribute__((noinline)) static long aligned_local(void) {
    _Alignas(16) volatile char local[16];
    volatile uintptr_t address = (uintptr_t)local;
    return address % 16 == 0;
}

__attribute__((noinline)) static long spilled_vectors(void) {
    vector a = source, b = source;
    outside(0);
    return (a * b + source)[3] == 20;
}

int main(void) {
    return !(aligned_local() && spilled_vectors() && call_misaligned(aligned_local) && call_misaligned(spilled_vectors));
}
