#include <stdio.h>

#define WINDOWS __attribute__((ms_abi))
typedef int Vector __attribute__((vector_size(16)));
typedef struct { int a, b, c; } Triple;

WINDOWS void relay(int, double, long, float, char, double, Vector);
WINDOWS double sum(int, ...);
WINDOWS int last(Triple);

WINDOWS void show(int a, double b, long c, float d, char e, double f, Vector g) {
    printf("%d %g %ld %g %d %g [%d %d %d %d]\n", a, b, c, d, e, f, g[0], g[1], g[2], g[3]);
}

WINDOWS void show_list(int first, ...) {
    __builtin_ms_va_list list;
    __builtin_ms_va_start(list, first);
    printf("%d", first);
    for (int index = 0; index < 5; index++) {
        if (index % 2) printf(" %d", __builtin_va_arg(list, int));
        else printf(" %g", __builtin_va_arg(list, double));
    }
    puts("");
}

int main(void) {
    relay(1, 2.5, 3, 4.5f, 5, 6.5, (Vector){7, 8, 9, 10});
    printf("%g %d\n", sum(3, 1, 2.5, 3, 4.5, 5, 6.5), last((Triple){8, 9, 10}));
}
