/* Numeric and byte loops as people write them, with small helpers and structs. Each takes about as long as the others.
 * Contraction is off, so every target prints the same bits. A second argument names the one kernel to run. */
#include "corpus.h"

#define NEW(type, count) ((type *)zeroed((size_t)(count) * sizeof(type)))

static void *zeroed(size_t bytes) {
    void *memory = calloc(bytes, 1);
    CHECK(memory);
    return memory;
}

static uint64_t consume(uint64_t hash, void *memory, size_t bytes) {
    hash = hash_bytes(hash, memory, bytes);
    free(memory);
    return hash;
}

static int smaller(int a, int b) { return b < a ? b : a; }
static int larger(int a, int b) { return b > a ? b : a; }

typedef struct { size_t order; double *entries; } Square;

static double *row(Square square, size_t index) { return square.entries + index * square.order; }

static void subtract_multiple(double *target, const double *source, double factor, size_t count) {
    for (size_t i = 0; i < count; i++) target[i] -= factor * source[i];
}

static uint64_t elimination(int n, int rounds) {
    Square square = {n, NEW(double, n * n)};
    uint64_t seed = 3;
    while (rounds--) {
        for (int i = 0; i < n * n; i++) square.entries[i] = next_random(&seed) % 64 + (i % (n + 1) ? 0 : 100 * n);
        for (size_t pivot = 0; pivot < square.order; pivot++)
            for (size_t below = pivot + 1; below < square.order; below++) {
                double factor = row(square, below)[pivot] / row(square, pivot)[pivot];
                subtract_multiple(row(square, below) + pivot, row(square, pivot) + pivot, factor, square.order - pivot);
            }
    }
    return consume(HASH_INIT, square.entries, sizeof(double) * n * n);
}

static uint64_t shortest_paths(int n, int rounds) {
    int *distances = NEW(int, n * n);
    uint64_t seed = 5;
    while (rounds--) {
        for (int i = 0; i < n * n; i++) distances[i] = 1 + next_random(&seed) % 5000;
        for (int via = 0; via < n; via++)
            for (int from = 0; from < n; from++) {
                int first = distances[from * n + via];
                for (int to = 0; to < n; to++)
                    distances[from * n + to] = smaller(distances[from * n + to], first + distances[via * n + to]);
            }
    }
    return consume(HASH_INIT, distances, sizeof(int) * n * n);
}

static uint64_t knapsack(int n, int rounds) {
    int *best = NEW(int, n + 1);
    uint64_t seed = 7;
    while (rounds--) {
        int weight = 20 + next_random(&seed) % 300, worth = next_random(&seed) % 1000;
        for (int room = n; room >= weight; room--) best[room] = larger(best[room], best[room - weight] + worth);
    }
    return consume(HASH_INIT, best, sizeof(int) * (n + 1));
}

static uint64_t sieve(int n, int rounds) {
    char *is_prime = NEW(char, n);
    uint64_t total = 0;
    while (rounds--) {
        for (int i = 0; i < n; i++) is_prime[i] = 1;
        for (int prime = 2; prime * prime < n; prime++)
            if (is_prime[prime])
                for (int multiple = prime * prime; multiple < n; multiple += prime) is_prime[multiple] = 0;
        int count = 0;
        for (int i = rounds % 9; i < n; i++)
            if (is_prime[i]) count++;
        total += count;
    }
    return consume(total, is_prime, n);
}

typedef struct { float real, imaginary; } Complex;

static Complex plus(Complex a, Complex b) { return (Complex){a.real + b.real, a.imaginary + b.imaginary}; }
static Complex squared(Complex a) { return (Complex){a.real * a.real - a.imaginary * a.imaginary, 2 * a.real * a.imaginary}; }
static float norm(Complex a) { return a.real * a.real + a.imaginary * a.imaginary; }

static uint64_t mandelbrot(int n, int rounds) {
    uint64_t total = 0;
    while (rounds--)
        for (int pixel = 0; pixel < n * n; pixel++) {
            Complex start = {(float)(pixel % n) * 3 / n - 2, (float)(pixel / n + rounds % 3) * 2 / n - 1}, point = start;
            for (int step = 0; step < 50 && norm(point) < 4; step++, total++) point = plus(squared(point), start);
        }
    return total;
}

static uint8_t blend(uint8_t front, uint8_t back, uint8_t cover) { return (front * cover + back * (255 - cover) + 128) >> 8; }

static uint64_t compositing(int n, int rounds) {
    uint8_t *front = make_corpus(2 * n), *cover = front + n, *back = NEW(uint8_t, n);
    while (rounds--)
        for (int i = rounds % 5; i < n; i++) back[i] = blend(front[i], back[i], cover[i]);
    free(front);
    return consume(HASH_INIT, back, n);
}

typedef struct { float taps[5]; } Smoother;

static void smooth(const Smoother *smoother, float *out, const float *in, int count) {
    for (int i = 0; i < count; i++) {
        float sum = 0;
        for (int tap = 0; tap < 5; tap++) sum += smoother->taps[tap] * in[i + tap];
        out[i] = sum;
    }
}

static uint64_t smoothing(int n, int rounds) {
    float *one = NEW(float, n + 4), *other = NEW(float, n + 4);
    Smoother smoother = {{0.125f, 0.25f, 0.25f, 0.25f, 0.125f}};
    for (int i = 0; i < n + 4; i++) one[i] = other[i] = 1 + i % 101;
    while (rounds--) {
        smooth(&smoother, other + 2, one, n);
        smooth(&smoother, one + 2, other, n);
    }
    free(other);
    return consume(HASH_INIT, one, sizeof(float) * n);
}

typedef struct { int least, greatest; long total; } Summary;

static void observe(Summary *summary, int sample) {
    if (sample < summary->least) summary->least = sample;
    if (sample > summary->greatest) summary->greatest = sample;
    summary->total += abs(sample);
}

static uint64_t statistics(int n, int rounds) {
    short *samples = (short *)make_corpus(2 * n);
    uint64_t total = 0;
    while (rounds--) {
        Summary summary = {32767, -32768, 0};
        for (int i = rounds % 7; i < n; i++) observe(&summary, samples[i]);
        total = 31 * total + summary.total + summary.greatest - summary.least;
    }
    free(samples);
    return total;
}

static uint64_t checksums(int n, int rounds) {
    uint8_t *text = make_corpus(n);
    uint32_t table[256], remainder = 1;
    for (uint32_t byte = 0; byte < 256; byte++) {
        table[byte] = byte;
        for (int bit = 0; bit < 8; bit++) table[byte] = table[byte] >> 1 ^ (table[byte] & 1 ? 0xedb88320 : 0);
    }
    while (rounds--)
        for (int i = 0; i < n; i++) remainder = table[(remainder ^ text[i]) & 255] ^ remainder >> 8;
    free(text);
    return remainder;
}

static uint64_t insertion_sort(int n, int rounds) {
    unsigned *keys = NEW(unsigned, n);
    uint64_t seed = 11;
    while (rounds--) {
        for (int i = 0; i < n; i++) keys[i] = next_random(&seed);
        for (int sorted = 1; sorted < n; sorted++) {
            unsigned key = keys[sorted];
            int hole = sorted;
            for (; hole > 0 && keys[hole - 1] > key; hole--) keys[hole] = keys[hole - 1];
            keys[hole] = key;
        }
    }
    return consume(HASH_INIT, keys, sizeof(unsigned) * n);
}

/* A variable, so that no compiler knows the sizes. */
struct { const char *name; uint64_t (*run)(int n, int rounds); int n, rounds; } kernels[] = {
    {"elimination", elimination, 120, 40}, {"paths", shortest_paths, 130, 16}, {"knapsack", knapsack, 9000, 2000},
    {"sieve", sieve, 200000, 35},          {"mandelbrot", mandelbrot, 200, 5}, {"compositing", compositing, 30000, 2000},
    {"smoothing", smoothing, 4000, 3000},  {"statistics", statistics, 20000, 1200}, {"checksums", checksums, 50000, 90},
    {"sort", insertion_sort, 900, 90},
};

int main(int argc, char **argv) {
    for (size_t k = 0; k < sizeof kernels / sizeof kernels[0]; k++)
        if (argc < 3 || !strcmp(argv[2], kernels[k].name)) {
            unsigned long long result = kernels[k].run(kernels[k].n, kernels[k].rounds * workload(argc, argv));
            printf("%s: %llx\n", kernels[k].name, result);
        }
}
