#include <asm/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

struct part { short a[7]; };
struct area { char byte; int word; long count; double real; struct part part; struct area *self; } area;
#define HERE ((struct area __seg_gs *)0)

int main(void) {
    area.self = &area;
    syscall(SYS_arch_prctl, ARCH_SET_GS, &area);
    struct area __seg_gs *volatile hidden = HERE, *it = hidden;
    it->byte = 1, it->word = -2, it->real = 2.5, it->count += 4;
    it->part = (struct part){{[6] = 9}};
    struct part part = it->part;
    long expected = 0x36, old = __sync_fetch_and_add(&it->count, 3);
    old += __sync_fetch_and_or(&it->count, 0x30) + __sync_fetch_and_sub(&it->count, 1);
    int swapped = __sync_bool_compare_and_swap(&it->count, expected, 8) && !__sync_bool_compare_and_swap(&it->count, 0, 1);
    void *thread = *(void *__seg_fs *)0x10;
    return !(area.byte == 1 && area.word == -2 && area.real == 2.5 && it->real == 2.5 && it->self == &area && part.a[6] == 9 &&
             area.part.a[6] == 9 && old == 4 + 7 + 0x37 && swapped && area.count == 8 && thread == __builtin_thread_pointer());
}
