#define _GNU_SOURCE
#include <assert.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/mman.h>

typedef struct { uint8_t kind, unused; uint16_t size, dwarf, reserved; int32_t offset; } Location;
typedef struct { uint64_t id; uint32_t offset; uint16_t flags, count; Location locations[]; } Record;
typedef struct {
    uint32_t version, functions, constant_count, record_count;
    char *function;
    uint64_t frame_size, own_records;
    long constants[];
} Section;
enum { REGISTER = 1, DIRECT, INDIRECT, CONSTANT, POOLED };

extern const Section *const stack_maps;
static const Record *record;

static long *dwarf_register(mcontext_t *state, int number) {
#ifdef __x86_64__
    int low[] = {REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP};
    return (long *)&state->gregs[number < 8 ? low[number] : REG_R8 + number - 8];
#else
    return (long *)(number == 31 ? &state->sp : &state->regs[number]);
#endif
}

static const Record *after(const Record *one) {
    const uint16_t *live = (const uint16_t *)(((uintptr_t)(one->locations + one->count) + 7) & -8);
    return (const Record *)(((uintptr_t)(live + 2 + 2 * live[1]) + 7) & -8);
}

static void on_trap(int signal, siginfo_t *information, void *context) {
    mcontext_t *state = &((ucontext_t *)context)->uc_mcontext;
    int has_result = record->id == 1;
    printf("%lu:", record->id);
    for (const Location *at = record->locations + has_result; at < record->locations + record->count; at++) {
        long base = *dwarf_register(state, at->dwarf), *address = (long *)(base + at->offset);
        if (at->kind == DIRECT) printf(" [%ld]", *address);
        else if (at->kind == REGISTER || at->kind == INDIRECT) printf(" %ld", at->kind == REGISTER ? base : *address);
        else printf(" %ld", at->kind == CONSTANT ? at->offset : stack_maps->constants[at->offset]);
    }
    puts("");
    if (has_result) *dwarf_register(state, record->locations[0].dwarf) = 77;
    record = after(record);
#ifdef __x86_64__
    state->gregs[REG_RIP] += 16;
#else
    state->pc += 16;
#endif
}

void plant_traps(void) {
    assert(stack_maps->version == 3 && stack_maps->functions == 1 && stack_maps->record_count == 3);
    record = (const Record *)(stack_maps->constants + stack_maps->constant_count);
    for (const Record *one = record; one->id != 3; one = after(one)) {
        char *area = stack_maps->function + one->offset;
        mprotect((void *)((uintptr_t)area & -4096), (uintptr_t)area % 4096 + 4, PROT_READ | PROT_WRITE | PROT_EXEC);
        // `ud2` on the one target, and `udf` on the other.
        *(uint32_t *)area = 0x0b0f;
        __builtin___clear_cache(area, area + 4);
    }
    sigaction(SIGILL, &(struct sigaction){.sa_sigaction = on_trap, .sa_flags = SA_SIGINFO}, NULL);
}
