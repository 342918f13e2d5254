// A runtime for code in Go's conventions: tasks on stacks that start at 2 KiB and double by copying, and that give way
// when a timer poisons their guard. See docs/go.md. The switches between stacks are in switch.S.
#include <assert.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>

enum { FIRST_STACK = 2048, GUARD_DISTANCE = 928, QUARANTINE = 8, POISON = 0xdd };

// Guards that fail every check. One asks the task to give way, the other to move though it has room.
#define PREEMPT 0xfffffffffffffade
#define FORCE_MOVE 0xfffffffffffffeed

// switch.S knows these offsets, and compiled code that of the guard.
typedef struct Task {
    uintptr_t low, high;
    volatile uintptr_t guard;
    // Where it stopped. `pc` is zero once it has finished, and `caller` is the return address of the stopped function.
    uintptr_t sp, fp, pc, closure, caller;
    struct Task *next;
} Task;

Task *volatile current;
uintptr_t system_sp, scheduler_sp;
uint64_t stack_moves;
static Task *first, **last = &first;

#ifdef __x86_64__
// ABI0 code finds the task at %fs:-8, which is where a program's only thread-local word lies.
__thread Task *goroutine;
#endif

void resume(Task *), start_task(void);

// The pointer maps

typedef struct {
    uint32_t version, size;
    int32_t function;
    uint32_t frame_size, pointer_count, site_count, rest[];
} Map;

typedef struct {
    uint32_t return_offset, is_stack_check, pointer_count, pointers[];
} Site;

typedef struct {
    uintptr_t return_address;
    const Map *map;
    const Site *site;
} Call;

extern const char __start_objwright_pointer_maps[], __stop_objwright_pointer_maps[];
static Call *calls;
static size_t call_count;

static int by_address(const void *left, const void *right) {
    uintptr_t one = ((const Call *)left)->return_address, other = ((const Call *)right)->return_address;
    return (one > other) - (one < other);
}

static void index_calls(void) {
    for (const char *next = __start_objwright_pointer_maps; next < __stop_objwright_pointer_maps;) {
        const Map *map = (const Map *)next;
        assert(map->version == 1);
        uintptr_t function = (uintptr_t)&map->function + map->function;
        calls = realloc(calls, (call_count + map->site_count) * sizeof *calls);
        const Site *site = (const Site *)(map->rest + map->pointer_count);
        for (uint32_t left = map->site_count; left > 0; left--) {
            calls[call_count++] = (Call){function + site->return_offset, map, site};
            site = (const Site *)(site->pointers + site->pointer_count);
        }
        next += map->size;
    }
    qsort(calls, call_count, sizeof *calls, by_address);
}

static const Call *find_call(uintptr_t return_address) {
    return bsearch(&(Call){.return_address = return_address}, calls, call_count, sizeof *calls, by_address);
}

// Moving a stack

typedef struct {
    uintptr_t low, high, distance;
} Move;

static void adjust(const Move *move, uintptr_t *word) {
    if (*word >= move->low && *word < move->high) *word += move->distance;
}

static void adjust_all(const Move *move, uintptr_t sp, const uint32_t *offsets, uint32_t count) {
    for (uint32_t index = 0; index < count; index++) adjust(move, (uintptr_t *)(sp + offsets[index]));
}

static uintptr_t stack_pointer_of(const uintptr_t *frame, const Map *map) {
#ifdef __x86_64__
    return (uintptr_t)(frame + 2) - map->frame_size;
#else
    (void)map;
    return (uintptr_t)(frame + 1);
#endif
}

// The task has stopped in a stack check, so its innermost function has arguments but no frame.
static void adjust_frames(const Move *move, Task *task) {
    adjust(move, &task->sp);
    adjust(move, &task->fp);
    adjust(move, &task->closure);
    const Site *check = find_call(task->pc)->site;
    assert(check->is_stack_check);
    adjust_all(move, task->sp, check->pointers, check->pointer_count);
    uintptr_t pc = task->caller;
    for (uintptr_t *frame = (uintptr_t *)task->fp; frame; pc = frame[1], frame = (uintptr_t *)frame[0]) {
        adjust(move, &frame[0]);
        // The frames of `objwright_call_go` have no map.
        const Call *call = find_call(pc);
        if (!call) continue;
        uintptr_t sp = stack_pointer_of(frame, call->map);
        adjust_all(move, sp, call->map->rest, call->map->pointer_count);
        adjust_all(move, sp, call->site->pointers, call->site->pointer_count);
    }
}

static void give_stack(Task *task, size_t size) {
    task->low = (uintptr_t)aligned_alloc(FIRST_STACK, size);
    assert(task->low);
    task->high = task->low + size;
    task->guard = task->low + GUARD_DISTANCE;
}

// Poisons a stack and keeps it from reuse for a while, so that a pointer that was missed shows.
static void retire_stack(uintptr_t low, uintptr_t high) {
    static void *retired[QUARANTINE];
    static unsigned count;
    void **oldest = &retired[count++ % QUARANTINE];
    free(*oldest);
    *oldest = memset((void *)low, POISON, high - low);
}

static void move_stack(Task *task, size_t size) {
    Move move = {task->low, task->high, 0};
    give_stack(task, size);
    move.distance = task->high - move.high;
    // On AArch64 the word below the stack pointer is in use.
    uintptr_t start = task->sp - 8;
    memcpy((void *)(start + move.distance), (void *)start, move.high - start);
    adjust_frames(&move, task);
    retire_stack(move.low, move.high);
    stack_moves++;
}

// Runs on the system's stack when a check fails. Returns whether the task goes on, with the same check again.
bool more_stack(Task *task) {
    uintptr_t guard = task->guard, size = task->high - task->low;
    if (guard == PREEMPT) {
        task->guard = task->low + GUARD_DISTANCE;
        // A task that C has called back has frames on the system's stack too, and cannot be put aside.
        return system_sp != scheduler_sp;
    }
    move_stack(task, guard == FORCE_MOVE ? size : 2 * size);
    return true;
}

// The scheduler

static void enqueue(Task *task) {
    task->next = NULL;
    *last = task;
    last = &task->next;
}

// A closure's first word is the address of a `cc 900` function, which gets the closure as its `nest` parameter.
void spawn(void *closure) {
    Task *task = calloc(1, sizeof *task);
    give_stack(task, FIRST_STACK);
    task->sp = task->high - 16;
    task->pc = (uintptr_t)start_task;
    task->closure = (uintptr_t)closure;
    enqueue(task);
}

static void on_tick(int signal) {
    (void)signal;
    Task *task = current;
    if (task) task->guard = PREEMPT;
}

static void start_timer(void) {
    // A task's stack has no room for a signal's frame.
    static char signal_stack[1 << 16];
    sigaltstack(&(stack_t){.ss_sp = signal_stack, .ss_size = sizeof signal_stack}, NULL);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_tick, .sa_flags = SA_ONSTACK | SA_RESTART}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 10000}, {0, 10000}}, NULL);
}

// Runs the tasks in turn until all have finished.
void run_tasks(void) {
    if (!calls) {
        index_calls();
        start_timer();
    }
    for (Task *task; (task = first);) {
        if (!(first = task->next)) last = &first;
#ifdef __x86_64__
        assert((char *)&goroutine == (char *)__builtin_thread_pointer() - 8);
        goroutine = task;
#endif
        resume(current = task);
        current = NULL;
        if (task->pc) {
            enqueue(task);
        } else {
            retire_stack(task->low, task->high);
            free(task);
        }
    }
}
