#define APART __attribute__((noinline))
volatile double x = 2.5, nothing = __builtin_nan("");
volatile float y = -4;
volatile unsigned long large = 0xfffffffffffff800;
struct pair { double first, second; };

APART struct pair both(double a, float b) { return (struct pair){a * b - 1, __builtin_fabsf(b) / -a}; }

int main(void) {
    struct pair pair = both(x, y);
    return !(pair.first == -11 && pair.second == -1.6 && (int)y == -4 && (float)x == 2.5f && (long)(x + 1) == 3 &&
             x > y && x >= x && !(x < y) && !(nothing <= x) && !(nothing > x) && nothing != nothing &&
             __builtin_islessgreater(x, y) && !__builtin_islessgreater(x, nothing) && (unsigned long)(double)large == large &&
             __builtin_copysign(x, y) == -2.5 && __builtin_fmax(x, nothing) == 2.5);
}
