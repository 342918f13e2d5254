typedef float floats __attribute__((vector_size(16)));

int forward(int);
double sum(int, ...);

#define GROUP(scale) 1 * scale, (__int128)(2 * scale) << 64, 3.0 * scale, (_Float128)4 * scale, (floats){0, 0, 0, 5 * scale}

int main(void) {
    return forward(5) != -5 || sum(4, GROUP(1), GROUP(100), GROUP(10000), GROUP(1000000)) != 15151515;
}
