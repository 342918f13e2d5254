#include <stdarg.h>
#include <stdbool.h>

enum level { LOW = -2, HIGH = 7 };
typedef struct node { struct node *next; const char *name; } node;
struct packed { unsigned low : 3; int middle : 11; bool flag : 1; };
union bits { float real; unsigned whole; };
struct large { long cells[5]; };
struct mixed { double real; short pair[2]; };
typedef int quad __attribute__((vector_size(16)));

node last = {0, "last"}, first = {&last, "first"};
int grid[2][3] = {{1, 2, 3}, {4, 5, 6}};
static volatile long hidden = -77;
__thread int per_thread = 12, other_per_thread = 13;
int (*pointer)(const char *, ...);
void stop(void);

struct large inspect(struct large by_value, struct mixed in_registers, int length, long double precise, ...) {
  static int calls = 40;
  struct large result = by_value;
  struct packed packed = {5, -300, true};
  union bits bits = {1.0f};
  enum level level = LOW;
  __int128 wide = (__int128)1 << 100;
  quad lanes = {1, 2, 3, 4};
  _Alignas(64) char aligned[4] = "abc";
  int varying[length];
  for (int i = 0; i < length; i++) varying[i] = i * i;
  calls += 2, per_thread++, result.cells[0] = hidden;
  stop();
  {
    int length = 99;
  again:
    stop();
  }
  return result;
}

int main(void) { inspect((struct large){{1, 2, 3, 4, 5}}, (struct mixed){0.5, {6, 7}}, 4, 2.25L, 0); }
