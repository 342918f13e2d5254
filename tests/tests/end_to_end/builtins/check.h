/* Prints a digest of what each expression gives on many inputs. `a`, `b` and `c` are the same bytes under any type. */
#include <stdint.h>
#include <stdio.h>
#include <string.h>

static _Alignas(64) unsigned char bytes[3][64];
#define IN(index, type) (*(type *)bytes[index])
#define A(type) IN(0, type)
#define B(type) IN(1, type)
#define C(type) IN(2, type)

/* Small numbers, numbers at the limits, floats or doubles of ordinary size, or any bits. */
static void fill(unsigned round) {
    uint32_t state = round;
    for (unsigned index = 0; index < sizeof bytes; index += 8) {
        union { unsigned char bytes[8]; float floats[2]; double wide; } word;
        for (int byte = 0; byte < 8; byte++) {
            state = state * 1664525 + 1013904223;
            unsigned char choices[] = {byte ? 0 : state >> 27, "\0\x7f\x80\xff"[state >> 30], state >> 24};
            word.bytes[byte] = choices[round % 5 < 2 ? round % 5 : 2];
        }
        if (round % 5 == 2) word.floats[0] = (int)state / 1e6f, word.floats[1] = (int)state % 9 / 2.f;
        if (round % 5 == 3) word.wide = (int)state % 41 / 2.;
        memcpy(&bytes[0][0] + index, &word, 8);
    }
}

__attribute__((noinline)) static void report(const char *name, uint64_t (*step)(uint64_t)) {
    uint64_t digest = 0;
    for (unsigned round = 0; round < 60; round++) fill(round), digest = step(digest);
    printf("%s %016llx\n", name, (unsigned long long)digest);
}

__attribute__((noinline)) static uint64_t mix(uint64_t digest, const void *value, size_t size) {
    for (size_t index = 0; index < size; index++) digest = (digest ^ ((const unsigned char *)value)[index]) * 0x100000001b3 + 1;
    return digest;
}

#define CHECK(...) CHECK_NUMBERED(__COUNTER__, __VA_ARGS__)
#define CHECK_NUMBERED(number, ...) DEFINE_CHECK(number, __VA_ARGS__)
#define DEFINE_CHECK(number, ...) \
    static uint64_t step##number(uint64_t digest) { \
        __auto_type result = (__VA_ARGS__); \
        return mix(digest, &result, sizeof result); \
    } \
    __attribute__((constructor)) static void check##number(void) { report(#__VA_ARGS__, step##number); }

int main(void) { return 0; }
