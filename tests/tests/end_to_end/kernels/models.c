/* Reaches each kind of thing that has an address: variables large and small, functions, constants, tables, labels. */
#ifdef DISTANT
#define CODE __attribute__((section(".distant")))
#else
#define CODE
#endif
#ifdef FARAWAY
#define DATA __attribute__((section(".faraway")))
#else
#define DATA
#endif

extern long outside_count, outside(long), absent __attribute__((weak));
DATA char zeros[70000];
DATA static volatile int numbers[20000] = {1, 2, 3};
static const short constants[40000] = {4, 5, 6};
volatile int small = 7;

CODE __attribute__((noinline)) static double scaled(int which, double x) {
    switch (which) {
    case 0: return x * 1.25e10;
    case 1: return x + outside(small);
    case 2: return x - numbers[2];
    case 3: return x / 3.7;
    case 4: return constants[small - 6];
    case 5: return zeros[69999];
    case 6: return outside_count;
    default: return -x;
    }
}

CODE __attribute__((noinline)) static long onward(long x) { return outside(x); }

int main(void) {
    double (*volatile pointer)(int, double) = scaled;
    zeros[69999] = 8, numbers[19999] = 9;
    void *volatile label = small ? &&checks : &&wrong;
    goto *label;
checks:
    return !(scaled(0, 2) == 2.5e10 && pointer(1, 1) == 13 && scaled(2, 4) == 1 && scaled(3, 7.4) == 2 && scaled(4, 0) == 5 &&
             scaled(5, 0) == 8 && scaled(6, 0) == 5 && numbers[19999] == 9 && onward(1) == 6 && !&absent);
wrong:
    return 2;
}
