/* Everything for which integer code would otherwise borrow a vector register. */
#include <stdarg.h>

#define APART __attribute__((noinline))
long outside(long);
struct small { long word[8]; } one = {{1, 2, 3, 4, 5, 6, 7, 8}}, other;
struct large { long word[41]; } large = {{[0] = 1, [40] = 2}};

APART void copy(struct small *to, const struct small *from) { *to = *from; }
APART void clear(struct small *it) { *it = (struct small){0}; }
APART long by_value(struct small small, struct large large) { return small.word[7] + large.word[0] + large.word[40]; }
APART int ones(unsigned long bits) { return __builtin_popcountl(bits); }

APART long sum(int count, ...) {
    va_list list, again;
    va_start(list, count);
    va_copy(again, list);
    long total = 0;
    while (count--) total += va_arg(again, long);
    return total;
}

/* More values than registers change places, so some go from slot to slot. */
APART long rotate(int turns) {
    long a = 1, b = 2, c = 3, d = 4, e = 5, f = 6, g = 7, h = 8, i = 9, j = 10, k = 11, l = 12, m = 13, n = 14;
#pragma nounroll
    while (turns--) {
        long first = outside(a);
        a = b, b = c, c = d, d = e, e = f, f = g, g = h, h = i, i = j, j = k, k = l, l = m, m = n, n = first;
    }
    return a + 2 * b + 3 * c + d + e + f + g + h + i + j + k + l + m + 5 * n;
}

int main(void) {
    copy(&other, &one), clear(&one);
    return !(by_value(other, large) == 11 && one.word[7] == 0 && ones(0xf0f) == 8 && rotate(3) == 169 &&
             sum(10, 1L, 2L, 3L, 4L, 5L, 6L, 7L, 8L, 9L, 10L) == 55);
}
