// One function for each kind of frame and control flow that the audit must follow. It is compiled, never run.
extern "C" {
long work(long);
void use(void *, ...);
[[noreturn]] void fail(long, long, long, long, long, long, long, long, long, long);
double scale(double);
int setjmp(void *) __attribute__((returns_twice));
extern long counter, (*hook)(long);
extern __thread int shared_depth;
}
static __thread int depth;
static short widths[64];
static double weights[8];

struct Guard {
    long id;
    ~Guard() { work(id); }
};

extern "C" {
long leaf(long a, long b) { return a * b + counter; }
long globals(int i) { return ++depth + shared_depth + widths[i]++ + widths[3] + long(weights[2] += 1.5); }

long red_zone(int i) {
    volatile long local[8] = {1, 2, 3};
    return local[i & 7];
}

long pressure(long a, long b, long c, long d, long e, long f) {
    long g = work(a), h = work(b), i = work(c), j = work(d);
    return work(e) * a + b * c - d * f + g * h + i * j;
}

double floats(double a, double b, double c) { return scale(a) * b + scale(c) * a + 0.37; }

long early_return(long a, long b) {
    if (__builtin_expect(a == 0, 1))
        return b;
    return work(a) + work(b) + a;
}

long sibling(long a) { return work(work(a) + a); }
long indirect_sibling(long a) { return hook(work(a) + a); }

long never_returns(long a, long b) {
    if (a < 0)
        fail(a, b, 1, 2, 3, 4, 5, 6, 7, 8);
    if (b < 0)
        fail(b, work(a), 8, 7, 6, 5, 4, 3, 2, a);
    return b ? work(b) + a : a;
}

long variable_size(long size) {
    char buffer[size];
    use(buffer);
    return work(size) + buffer[0];
}

long realigned(long a) {
    alignas(128) char buffer[200];
    use(buffer);
    return work(a) + a;
}

long realigned_and_variable(long size) {
    alignas(128) char fixed[200];
    use(fixed, __builtin_alloca(size), 1, 2, 3, 4, 5, 6, 7, 8);
    return work(size) + size;
}

long huge(long a) {
    char buffer[20'000'000];
    use(buffer);
    return work(a) + a;
}

long variadic(int count, ...) {
    __builtin_va_list arguments;
    __builtin_va_start(arguments, count);
    use(&arguments);
    __builtin_va_end(arguments);
    return count;
}

long returns_twice(void *buffer, long a) { return setjmp(buffer) ? work(a) : a; }

long switches(const unsigned char *code, long value) {
    for (;;) {
        switch (*code++) {
        case 0: return value;
        case 1: value = work(value); break;
        case 2: value *= 7; break;
        case 3: value ^= counter; break;
        case 4: use(&counter); break;
        case 5: return hook(value);
        case 6: fail(value, 0, 0, 0, 0, 0, 0, 0, 0, 0);
        case 7:
            switch (value) {
            case 10: counter++; break;
            case 11: value = work(3); break;
            case 12: value <<= 3; break;
            case 13: use(widths); break;
            case 15: value = hook(9); break;
            }
            break;
        default: __builtin_unreachable();
        }
    }
}

long computed_goto(const unsigned char *code, long value) {
    static void *const labels[] = {&&stop, &&add, &&call, &&twice};
    goto *labels[*code++];
add:
    value += *code++;
    goto *labels[*code++];
call:
    value = work(value);
    goto *labels[*code++];
twice:
    value *= 2;
    goto *labels[*code++];
stop:
    return value;
}

long cleanups(long a) {
    Guard outer{a};
    try {
        Guard inner{work(a)};
        use(&inner, 1, 2, 3, 4, 5, 6, 7, 8, 9);
        if (a > 9)
            throw a;
    } catch (long thrown) {
        return work(thrown) + a;
    }
    return work(a + 1);
}
}
