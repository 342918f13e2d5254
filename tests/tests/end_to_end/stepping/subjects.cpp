// One function for each shape of frame. They lie in a section of their own, so that the stepper knows their extent.
#include <stdarg.h>

#define STEPPED __attribute__((noinline, section("stepped")))

typedef __UINTPTR_TYPE__ word;
word scramble(word);
word touch(void *bytes, word size);
word sum_of_twelve(word, word, word, word, word, word, word, word, word, word, word, word);
void throw_if_odd(word);

STEPPED static word frameless(word x) { return x * 7 + 1; }

STEPPED static word small_leaf(word x) {
  volatile word cells[6] = {x, 1, 2, 3, 4, 5};
  return cells[x % 6];
}

STEPPED static word every_preserved_register(word x) {
  word a = scramble(x), b = scramble(a), c = scramble(b), d = scramble(c), e = scramble(d), f = scramble(e);
  word g = scramble(f), h = scramble(g), i = scramble(h), j = scramble(i), k = scramble(j), l = scramble(k);
  return scramble(l) ^ a * b ^ c * d ^ e * f ^ g * h ^ i * j ^ k * l;
}

STEPPED static word preserved_floats(word x) {
  volatile double source = x;
  double a = source, b = source + 1, c = source + 2, d = source + 3, e = source + 4;
  double f = source + 5, g = source + 6, h = source + 7, i = source + 8;
  double base = scramble(x) % 4;
  return (word)((((((((base + a) * b + c) * d + e) * f + g) * h + i))));
}

STEPPED static word early_return(word x) {
  if (x < 2) return x;
  word first = scramble(x);
  return first + scramble(first) + x;
}

STEPPED static word sibling_calls(word x) {
  if (x == 0) return scramble(9);
  return scramble(scramble(x) + x);
}

STEPPED static word two_pages(word x) {
  char bytes[9000];
  return touch(bytes, sizeof bytes) + x;
}

STEPPED static word many_pages(word x) {
  char bytes[300000];
  return touch(bytes, sizeof bytes) + x;
}

STEPPED static word variable_size(word x) { return touch(__builtin_alloca(x * 3000 + 1), x * 3000 + 1) + x; }

STEPPED static word over_aligned(word x) {
  alignas(512) char bytes[40];
  return touch(bytes, sizeof bytes) + (word)bytes % 512 + x;
}

STEPPED static word base_pointer(word x) {
  alignas(64) char fixed[24];
  word touched = touch(fixed, sizeof fixed) + touch(__builtin_alloca(x + 8), x + 8);
  return sum_of_twelve(x, 1, 2, 3, 4, 5, 6, 7, 8, 9, fixed[0], touched) + x;
}

STEPPED static word add_unnamed(int count, ...) {
  va_list list;
  va_start(list, count);
  word total = 0;
  while (count--) total = scramble(total + va_arg(list, word));
  va_end(list);
  return total;
}

STEPPED static word variadic(word x) { return add_unnamed(9, x, x, x, x, x, x, x, x, x) + 1; }

STEPPED static word catches(word x) {
  word kept = scramble(x);
  try {
    throw_if_odd(x);
  } catch (word thrown) {
    return kept + scramble(thrown);
  }
  return kept;
}

word (*subjects[])(word) = {
    frameless,  small_leaf,    every_preserved_register, preserved_floats, early_return, sibling_calls, two_pages,
    many_pages, variable_size, over_aligned,             base_pointer,     variadic,     catches,       nullptr};
