/* Values that live across the jump survive it, in this function and in its caller. */
static void *place[5];
volatile long seed = 3;
long outside(long);

__attribute__((noinline)) static long descend(long depth) {
    long a = outside(depth), b = outside(a), c = outside(b), d = outside(c), e = outside(d);
    if (depth == 0) __builtin_longjmp(place, 1);
    return descend(depth - 1) * a + outside(b) * c + d * e;
}

__attribute__((noinline)) static long attempt(long kept, double real) {
    if (__builtin_setjmp(place)) return kept + real;
    return descend(300);
}

int main(void) {
    long a = outside(seed), b = outside(a), c = outside(b), d = outside(c);
    return !(attempt(a, seed / 1.5) == 10 && a + b + c + d == 62);
}
