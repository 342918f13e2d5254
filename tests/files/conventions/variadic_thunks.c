#include <stdarg.h>
#include <stdio.h>

typedef struct { long a, b, c; } Triple;
void print_thunk(const char *, ...);
Triple make_thunk(const char *, ...);

void enter(void) {
    char unused[80];
    snprintf(unused, sizeof unused, "%d %d %d %g %g %g %g %g %g %g %g", 0, 0, 0, 0., 0., 0., 0., 0., 0., 0., 0.);
    puts("entered");
}

void print(const char *format, ...) {
    va_list list;
    va_start(list, format);
    vprintf(format, list);
}

Triple make(const char *format, ...) {
    va_list list;
    va_start(list, format);
    vprintf(format, list);
    return (Triple){10, 20, 30};
}

int main(void) {
    print_thunk("skip%d %d %d %d %d %d %d %d %d %g %g %g %g %g %g %g %g %g\n", 1, 2, 3, 4, 5, 6, 7, 8, 9,
                .5, 1.5, 2.5, 3.5, 4.5, 5.5, 6.5, 7.5, 8.5);
    Triple triple = make_thunk("%d %g\n", 7, 2.5);
    printf("%ld %ld %ld\n", triple.a, triple.b, triple.c);
}
