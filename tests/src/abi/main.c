/* Runs the ABI matrix. SIDES lists each compiler's table of {callee, caller}, SIGNATURES long.
 * A mismatch can crash, so calls are made in child processes. */
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

static const struct { const char *name; void *const (*table)[2]; } sides[] = {SIDES};
enum { SIDE_COUNT = sizeof sides / sizeof *sides, PAIRS = SIDE_COUNT * SIDE_COUNT };

static int signature;

void mismatch(const char *what) {
  dprintf(2, "signature %d: wrong %s\n", signature, what);
  _exit(1);
}

static int pairs_agree(int first, int end) {
  if (fork() == 0) {
    alarm(10);
    for (int pair = first; pair < end; pair++) {
      void (*caller)(void *) = sides[pair / SIDE_COUNT].table[signature][1];
      caller(sides[pair % SIDE_COUNT].table[signature][0]);
    }
    _exit(42);
  }
  int status = 0;
  wait(&status);
  return WIFEXITED(status) && WEXITSTATUS(status) == 42;
}

int main(void) {
  for (signature = 0; signature < SIGNATURES; signature++) {
    if (!pairs_agree(0, PAIRS))
      for (int pair = 0; pair < PAIRS; pair++)
        if (!pairs_agree(pair, pair + 1))
          dprintf(1, "%s>%s ", sides[pair / SIDE_COUNT].name, sides[pair % SIDE_COUNT].name);
    dprintf(1, "\n");
  }
}
