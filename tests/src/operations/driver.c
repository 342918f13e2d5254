/* Runs both builds of every case on the same inputs, which favour the edges of each type. */
#include <stdint.h>
#include <stdio.h>
#include <string.h>

enum { ROUNDS = 48, INPUT_SIZE = 512, OUTPUT_SIZE = 1280 };

typedef unsigned __int128 wide;
typedef void function(const void *, const void *, const void *, void *);
struct input { int bits, exponent_bits, lanes; };

#define CASE(number, ...) function ours##number, theirs##number;
CASES
#undef CASE
#define CASE(number, ...) {ours##number, theirs##number, {__VA_ARGS__}},
static const struct { function *ours, *theirs; struct input inputs[3]; } cases[] = {CASES};

/* llc calls this, and libgcc lacks it. */
__int128 __muloti4(__int128 left, __int128 right, int *overflows) {
    *overflows = __builtin_mul_overflow(left, right, &left);
    return left;
}

static uint64_t next(void) {
    static uint64_t state = 1;
    state = state * 6364136223846793005u + 1442695040888963407u;
    return (state ^ state >> 32) * 0xd6e8feb86659fd93u >> 8 ^ state << 56;
}

static void fill_integer(unsigned char *lane, int size) {
    int kind = next() % 8, length = next() % size;
    memset(lane, next() % 2 ? 0 : 255, size);
    if (kind == 0) lane[size - 1] ^= 0x80;
    else if (kind == 1) lane[length] ^= 1 << next() % 8;
    else if (kind > 2) for (int index = kind < 5 ? length : size - 1; index >= 0; index--) lane[index] = next() >> 16;
}

static void fill_float(unsigned char *lane, struct input type) {
    int fraction_bits = type.bits - 1 - type.exponent_bits - (type.bits == 80), top = (1 << type.exponent_bits) - 1;
    int exponents[] = {0, top, next(), top / 2 - 2 + next() % 8, top / 2 + next() % 34, top / 2 + next() % 130};
    int exponent = exponents[next() % 6] & top, dropped = next() % 3 ? next() % fraction_bits : fraction_bits;
    wide one = (wide)1 << fraction_bits, bits = (((wide)next() << 64 | next()) & (one - 1)) >> dropped << dropped;
    if (exponent == top && bits) bits |= one >> 1; /* What a signaling NaN gives is left open. */
    if (type.bits == 80 && exponent) bits |= one;
    bits |= (wide)(next() % 2 << type.exponent_bits | exponent) << (type.bits - 1 - type.exponent_bits);
    memcpy(lane, &bits, type.bits / 8);
}

static void show(const char *name, const unsigned char *bytes, int size) {
    printf(" %s=", name);
    while (size--) printf("%02x", bytes[size]);
}

static int size_of(struct input type) { return (type.bits * type.lanes + 7) / 8; }

int main(void) {
    static _Alignas(16) unsigned char inputs[3][INPUT_SIZE], ours[OUTPUT_SIZE], theirs[OUTPUT_SIZE];
    for (unsigned number = 0; number < sizeof cases / sizeof *cases; number++) {
        const struct input *types = cases[number].inputs;
        for (int round = 0; round < ROUNDS; round++) {
            for (int index = 0; index < 3; index++) {
                struct input type = types[index];
                int step = (type.bits + 7) / 8, is_like_first = index && !memcmp(&type, types, sizeof type);
                for (int offset = 0; offset < size_of(type); offset += step) {
                    if (is_like_first && next() % 5 == 0) memcpy(inputs[index] + offset, inputs[0] + offset, step);
                    else if (type.exponent_bits) fill_float(inputs[index] + offset, type);
                    else fill_integer(inputs[index] + offset, step);
                }
            }
            memset(ours, 0xaa, sizeof ours);
            memset(theirs, 0xaa, sizeof theirs);
            cases[number].theirs(inputs[0], inputs[1], inputs[2], theirs);
            cases[number].ours(inputs[0], inputs[1], inputs[2], ours);
            if (memcmp(ours, theirs, sizeof ours) == 0) continue;
            int size = sizeof ours;
            while (ours[size - 1] == 0xaa && theirs[size - 1] == 0xaa) size--;
            printf("%u", number);
            for (int index = 0; index < 3 && types[index].bits; index++) show("input", inputs[index], size_of(types[index]));
            show("ours", ours, size);
            show("theirs", theirs, size);
            puts("");
            fflush(stdout);
            break;
        }
    }
}
