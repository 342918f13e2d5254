// Runs both builds of each program on the same memory. Prints the number of the first that differs, and how.
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

enum { ROUNDS = 12, SIZE = 256 };

extern "C" {
extern void (*const ours[])(), (*const theirs[])();
alignas(16) unsigned char memory[SIZE];
uint64_t checksum;

void may_throw(uint32_t number) {
    if (number % 3 == 1) throw number;
}

// llc calls this, which libgcc lacks.
__int128 __muloti4(__int128 left, __int128 right, int *overflows) {
    *overflows = __builtin_mul_overflow(left, right, &left);
    return left;
}

uint64_t scramble(uint64_t number) {
    number = (number ^ number >> 31) * 0xd6e8feb86659fd93u + 1;
    return number ^ number >> 29;
}
}

static int number;
static const char *side;

static void stop(int signal) {
    printf("%d %s build got the signal \"%s\"\n", number, side, strsignal(signal));
    fflush(stdout);
    _exit(0);
}

// Words favour the edges: small numbers of either sign, and single bits.
static void fill(int round) {
    for (int index = 0; index < SIZE / 8; index++) {
        uint64_t random = scramble(scramble(round * SIZE + index)), small = (random >> 8) % 5 - 2;
        uint64_t words[] = {small, (1ull << (random >> 16) % 64) + small % 2, random >> (random >> 8) % 64, random};
        memcpy(memory + index * 8, &words[round % 2 ? 3 : random % 4], 8);
    }
}

static uint64_t run(const char *name, void (*program)(), int round) {
    side = name;
    fill(round);
    checksum = 0;
    try {
        program();
    } catch (uint32_t thrown) {
        checksum += thrown;
    }
    for (unsigned char byte : memory) checksum = scramble(checksum + byte);
    return checksum;
}

int main() {
    static char signal_stack[1 << 16];
    stack_t stack = {signal_stack, 0, sizeof signal_stack};
    sigaltstack(&stack, nullptr);
    struct sigaction action = {};
    action.sa_handler = stop;
    action.sa_flags = SA_ONSTACK;
    const int signals[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGABRT, SIGVTALRM};
    for (int signal : signals) sigaction(signal, &action, nullptr);

    for (number = 0; ours[number]; number++) {
        itimerval limit = {{0, 0}, {5, 0}};
        setitimer(ITIMER_VIRTUAL, &limit, nullptr);
        for (int round = 0; round < ROUNDS; round++) {
            uint64_t expected = run("llc's", theirs[number], round);
            if (run("our", ours[number], round) == expected) continue;
            printf("%d the results differ in round %d\n", number, round);
            return 0;
        }
    }
}
