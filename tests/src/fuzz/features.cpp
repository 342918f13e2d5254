// One use of each thing that bitcode writes in a way of its own.
typedef int Four __attribute__((vector_size(16)));
enum class Wide : unsigned long { top = ~0ul };
enum Negative { low = -3 };
struct Base { virtual int size() const = 0; virtual ~Base() {} static const int limit = -7; };
template <int N, class... Rest> struct Sized : virtual Base { int size() const override { return N; } int bits : 3; };
namespace outer { inline namespace inner { thread_local long counter = 4; } }
using outer::counter;

int first = 1, table[3][2] = {{1, 2}, {0, 0}, {5, 6}};
extern "C" int shared;
int shared __attribute__((section("own"), used)) = 9;
extern "C" int also_shared __attribute__((alias("shared")));
extern int missing __attribute__((weak, visibility("hidden")));
int *inside = &table[2][1];
long double precise = 1.25L;
__int128 huge = -((__int128)1 << 100);
const char16_t *wide_text = u"wide";
Wide wide = Wide::top;
Negative negative = low;
int Base::*member;

void take(...);
int may_throw(int);
__attribute__((constructor(200))) static void start() { first = may_throw(0); }

int jump(int index) {
    static void *const targets[] = {&&even, &&odd};
    static const int distance = (char *)&&odd - (char *)&&even;
    goto *(index > 9 ? &&far : targets[index & 1]);
even: return distance;
odd: return may_throw(index);
far: return 3;
}

int atomics(int *place, int expected) {
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    __atomic_store_n(place, __atomic_load_n(&first, __ATOMIC_ACQUIRE), __ATOMIC_RELEASE);
    __atomic_compare_exchange_n(place, &expected, 5, true, __ATOMIC_RELEASE, __ATOMIC_ACQUIRE);
    return __atomic_fetch_nand(place, expected, __ATOMIC_ACQ_REL);
}

Four lanes(Four left, Four right, int index) {
    left[index] = right[1];
    return __builtin_shufflevector(left, right, 7, 0, -1, 2) * Four{1, 2, 3, 4} + (left < right);
}

int handlers(int count, ...) {
    __builtin_va_list list;
    __builtin_va_start(list, count);
    char room[count];
    asm volatile("" : "+r"(count) : : "memory");
    try {
        switch (__builtin_va_arg(list, int)) {
        case 1: case 2: throw Sized<4, char, long>();
        case 70: take(room, precise * 2, -(double)huge, counter, &missing); break;
        default: if (__builtin_expect(may_throw(count), 0)) return 8;
        }
    } catch (const Base &base) {
        return base.size();
    } catch (...) {
        throw;
    }
    return 0;
}
