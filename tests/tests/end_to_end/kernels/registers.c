/* x9 and x20 are reserved, and x10 is preserved. */
register long counter __asm__("x20");
long call_marked(void (*)(void));
volatile long values[32];
void *volatile thread;

#define TEN(f, p) f(p##0) f(p##1) f(p##2) f(p##3) f(p##4) f(p##5) f(p##6) f(p##7) f(p##8) f(p##9)
#define GET(v) long v = values[__COUNTER__];
#define PUT(v) values[0] = v;

__attribute__((noinline)) static void step(void) { counter += 2; }

static void busy(void) {
    counter = 40;
    TEN(GET, a) TEN(GET, b) TEN(GET, c) step();
    TEN(PUT, a) TEN(PUT, b) TEN(PUT, c) values[1] = counter;
    thread = __builtin_thread_pointer();
    values[2] = __builtin_arm_rsr64("cntfrq_el0") != 0 && __builtin_arm_rsr64("1:3:14:0:0") != 0;
}

int main(void) { return !(call_marked(busy) == 910 && values[1] == 42 && values[2]); }
