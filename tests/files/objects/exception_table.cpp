#include <cstdio>

extern "C" int classify(int);

extern "C" void raise_kind(int kind) {
    if (kind == 1) throw 1;
    if (kind == 2) throw 2.0;
    if (kind == 3) throw 'c';
    if (kind == 4) throw 4L;
}

int main() {
    for (int kind = 0; kind < 6; kind++) {
        try {
            std::printf("%d\n", classify(kind));
        } catch (long) {
            std::puts("passed through");
        }
    }
}
