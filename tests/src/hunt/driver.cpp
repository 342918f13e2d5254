// Runs each program of a module on several inputs, and prints a checksum for each as it ends.
#include <stdint.h>
#include <stdio.h>
#include <string.h>

enum { ROUNDS = 12, SIZE = 256, ARRAYS_SIZE = 8192 };

extern "C" {
alignas(16) unsigned char memory[SIZE], arrays[ARRAYS_SIZE];
alignas(16) uint32_t typed[2][16];
unsigned char *stash[8];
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

uint64_t digest(const unsigned char *bytes, uint64_t length) {
    uint64_t sum = 0;
    while (length--) sum = sum * 1000003 + *bytes++;
    return sum;
}

// It reads `from` after it has written some of `to`, which shows if they have wrongly become one place.
void derive(unsigned char *to, const unsigned char *from) {
    for (int index = 0; index < 64; index++) to[index] = from[63 - index] + index;
}

void touch_stashed(uint32_t routine) {
    checksum += digest(stash[routine], 64);
    for (int index = 0; index < 64; index++) stash[routine][index] += index + 1;
}

// Words favour the edges: small numbers of either sign, and single bits.
static void fill(void *bytes, int size, int round) {
    for (int index = 0; index < size / 8; index++) {
        uint64_t random = scramble(scramble(round * size + index)), small = (random >> 8) % 5 - 2;
        uint64_t words[] = {small, (1ull << (random >> 16) % 64) + small % 2, random >> (random >> 8) % 64, random};
        memcpy((char *)bytes + index * 8, &words[round % 2 ? 3 : random % 4], 8);
    }
}

void run_programs(void (*const programs[])()) {
    for (; *programs; programs++) {
        checksum = 0;
        for (int round = 0; round < ROUNDS; round++) {
            fill(memory, SIZE, round);
            fill(arrays, ARRAYS_SIZE, round);
            fill(typed, sizeof typed, round);
            try {
                (*programs)();
            } catch (uint32_t thrown) {
                checksum += thrown;
            }
            checksum = scramble(checksum + digest(memory, SIZE));
            checksum = scramble(checksum + digest(arrays, ARRAYS_SIZE));
            checksum = scramble(checksum + digest((unsigned char *)typed, sizeof typed));
        }
        printf("%llx\n", (unsigned long long)checksum);
        fflush(stdout);
    }
}
}
