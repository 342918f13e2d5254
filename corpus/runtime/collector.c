/* A copying collector that finds its roots through objwright's pointer maps.
 *
 * * With -DSTRESS it exposes a missed root: every allocation moves every object, and spoils the old copies. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unwind.h>

/* What a reference points to. Its first `references` words are references too. */
typedef struct Object {
    struct Object *moved_to;
    uint32_t words, references;
    struct Object *fields[];
} Object;

#ifdef STRESS
enum { IS_STRESSED = 1, SPACES = 8, SPACE_SIZE = 1 << 20 };
#else
enum { IS_STRESSED = 0, SPACES = 2, SPACE_SIZE = 64 << 20 };
#endif
static _Alignas(16) char spaces[SPACES][SPACE_SIZE];
static char *start = spaces[0], *next = spaces[0];
static unsigned collections;

extern const uint32_t __start_objwright_pointer_maps[], __stop_objwright_pointer_maps[];

static size_t size_of(const Object *object) { return sizeof *object + 8 * object->words; }

static Object *take(size_t size) {
    if (next + size > start + SPACE_SIZE) abort();
    next += size;
    return (Object *)(next - size);
}

static void move(Object **root) {
    Object *old = *root;
    if (!old) return;
    /* A root that an earlier collection missed, or one that is listed twice, points into another space. */
    char *old_space = spaces[(collections - 1) % SPACES];
    if ((char *)old < old_space || (char *)old >= old_space + SPACE_SIZE) abort();
    if (!old->moved_to) old->moved_to = memcpy(take(size_of(old)), old, size_of(old));
    *root = old->moved_to;
}

static void move_all(uintptr_t base, const uint32_t *offsets, uint32_t count) {
    while (count--) move((Object **)(base + (int32_t)*offsets++));
}

static _Unwind_Reason_Code visit_frame(struct _Unwind_Context *frame, void *unused) {
    (void)unused;
    for (const uint32_t *map = __start_objwright_pointer_maps; map < __stop_objwright_pointer_maps; map += map[1] / 4) {
        uintptr_t function = (uintptr_t)&map[2] + (int32_t)map[2];
        const uint32_t *locals = map + 6, *call = locals + map[4];
        for (uint32_t left = map[5]; left; left--, call += 3 + call[2]) {
            if (function + call[0] != _Unwind_GetIP(frame)) continue;
            /* What the unwinder calls the CFA is the callee's: this frame's stack pointer at the call. */
            uintptr_t base = map[0] == 1 ? _Unwind_GetCFA(frame) : _Unwind_GetGR(frame, map[3]);
            move_all(base, locals, map[4]);
            move_all(base, call + 3, call[2]);
        }
    }
    return _URC_NO_REASON;
}

void collect(void) {
    char *old_start = start, *old_end = next;
    start = next = spaces[++collections % SPACES];
    _Unwind_Backtrace(visit_frame, 0);
    for (char *scan = start; scan < next; scan += size_of((Object *)scan))
        for (uint32_t index = 0; index < ((Object *)scan)->references; index++) move(&((Object *)scan)->fields[index]);
    if (IS_STRESSED) memset(old_start, 0xa5, old_end - old_start);
}

/* A new object, all zeros. */
Object *allocate(uint32_t words, uint32_t references) {
    size_t size = sizeof(Object) + 8 * (size_t)words;
    if (IS_STRESSED || next + size > start + SPACE_SIZE) collect();
    Object *object = take(size);
    *object = (Object){0, words, references};
    memset(object->fields, 0, 8 * words);
    return object;
}
