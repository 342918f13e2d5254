/* The fixed part of the driver for `run:` directives. It includes no header, which keeps it quick to compile. */
typedef unsigned __int128 wide;
#define WIDE(high, low) ((wide)high##ul << 64 | low##ul)
#define INF __builtin_inf()
#define NAN __builtin_nan("")

int dprintf(int, const char *, ...);
void *signal(int, void (*)(int));
void exit(int);

static const char *current;
static int failed;

static void fail(const char *why) {
  failed = dprintf(2, "%s: %s\n", current, why);
}

static void same_integer(const char *what, wide got, wide wanted, int bits) {
  int unused = 128 - bits;
  if (got << unused == wanted << unused) return;
  long value = (__int128)(got << unused) >> unused;
  got = got << unused >> unused;
  failed = bits > 64 ? dprintf(2, "%s: %s is 0x%lx%016lx\n", current, what, (long)(got >> 64), (long)got)
                     : dprintf(2, "%s: %s is %ld (0x%lx)\n", current, what, value, (long)got);
}

static void same_float(const char *what, _Float128 got, _Float128 wanted) {
  if (got != got ? wanted != wanted : !__builtin_memcmp(&got, &wanted, sizeof got)) return;
  failed = dprintf(2, "%s: %s is %.21Lg\n", current, what, (long double)got);
}

static void crashed(int number) {
  dprintf(2, "%s: signal %d\n", current, number);
  exit(1);
}

static void make_calls(void);

int main(void) {
  for (int number = 4; number <= 15; number++) signal(number, crashed); /* SIGILL to SIGTERM */
  make_calls();
  exit(failed != 0); /* Returning would hand the caller our markers in its preserved registers. */
}
