/* Runs the ABI matrix. SIDES lists each compiler's table of {callee, caller}, SIGNATURES long.
 * A mismatch can crash, so calls are made in child processes, or on Windows under an exception handler. */
#include <stdio.h>

static const struct { const char *name; void *const (*table)[2]; } sides[] = {SIDES};
enum { SIDE_COUNT = sizeof sides / sizeof *sides, PAIRS = SIDE_COUNT * SIDE_COUNT };

static int signature;

static void call_pairs(int first, int end) {
  for (int pair = first; pair < end; pair++) {
    void (*caller)(void *) = sides[pair / SIDE_COUNT].table[signature][1];
    caller(sides[pair % SIDE_COUNT].table[signature][0]);
  }
}

static void give_up(void);

void mismatch(const char *what) {
  fprintf(stderr, "signature %d: wrong %s\n", signature, what);
  give_up();
}

#ifdef _WIN32
#include <windows.h>

static void *escape[5];
static void give_up(void) { __builtin_longjmp(escape, 1); }

static LONG WINAPI on_crash(EXCEPTION_POINTERS *crash) {
  crash->ContextRecord->Rip = (DWORD64)give_up;
  return EXCEPTION_CONTINUE_EXECUTION;
}

static int pairs_agree(int first, int end) {
  static void *handler;
  if (!handler) handler = AddVectoredExceptionHandler(1, on_crash);
  if (__builtin_setjmp(escape)) return 0;
  call_pairs(first, end);
  return 1;
}
#else
#include <sys/wait.h>
#include <unistd.h>

static void give_up(void) { _exit(1); }

static int pairs_agree(int first, int end) {
  if (fork() == 0) {
    alarm(10);
    call_pairs(first, end);
    _exit(42);
  }
  int status = 0;
  wait(&status);
  return WIFEXITED(status) && WEXITSTATUS(status) == 42;
}
#endif

int main(void) {
  for (signature = 0; signature < SIGNATURES; signature++) {
    if (!pairs_agree(0, PAIRS))
      for (int pair = 0; pair < PAIRS; pair++)
        if (!pairs_agree(pair, pair + 1))
          printf( "%s>%s ", sides[pair / SIDE_COUNT].name, sides[pair % SIDE_COUNT].name);
    printf( "\n");
  }
}
