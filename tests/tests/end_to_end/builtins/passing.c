/* Compiled twice, as OWN and as OTHER. Both sides must compute the same. */
#include <stdio.h>

typedef int Vector __attribute__((vector_size(BYTES)));
typedef struct { Vector inner; } Wrapped;

#define JOIN(side, name) side##_##name
#define NAME(side, name) JOIN(side, name)
#define MIX(side) \
    Vector NAME(side, mix)(Vector a, double x, Vector b, Vector c, Vector d, Wrapped e, Vector f, Vector g, long n, Vector h, Vector i)
#define CHAIN(side) Vector NAME(side, chain)(Vector a, Vector b, int rounds)

MIX(OTHER);
CHAIN(OTHER);

MIX(OWN) { return (a ^ b) + 3 * c - (d >> 2) + (e.inner & f) + 5 * g + (h >> 1) - i + (int)x + (int)n; }

CHAIN(OWN) {
    for (int round = 0; round < rounds; round++) {
        Vector mixed = NAME(OTHER, mix)(b, round, a, a + b, a - b, (Wrapped){a | b}, ~a, b >> 3, 7, a & 255, b & 15);
        a = b, b = (mixed ^ a) & 0xfffff;
    }
    return a + b;
}

#ifdef MAIN
int main(void) {
    Vector a, b;
    int differing = 0;
    for (int lane = 0; lane < BYTES / 4; lane++) a[lane] = 1000 * lane + 1, b[lane] = 77 - lane * lane;
    Vector own = NAME(OWN, chain)(a, b, 9), other = NAME(OTHER, chain)(a, b, 9);
    for (int lane = 0; lane < BYTES / 4; lane++) differing += own[lane] != other[lane];
    printf("%d lanes differ\n", differing);
}
#endif
