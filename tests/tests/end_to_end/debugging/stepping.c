int gcc_apply(int (*function)(int), int argument);
volatile int sink;

static inline __attribute__((always_inline)) int doubled(int half) {
  sink = half; // @doubled
  return gcc_apply(0, half) * 2; // @inlined-call
}

__attribute__((noinline)) int callback(int given) {
  sink = given; // @callback
  return doubled(given + 1) + 1; // @callback-returns
}

__attribute__((noinline)) int total(int count) {
  int sum = gcc_apply(0, count); // @first
  sink = sum; // @second
  for (int i = 0; i < sink; i++) { // @loop
    if (i == 1) // @if
      continue; // @continue
    sum += gcc_apply(callback, i); // @body
    sink = 3; // @after-call
  }
  return sum; // @return
}
