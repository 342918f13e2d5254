// What is hard to print: exception tables, jump tables, thread-local variables, merged strings and groups.
extern "C" int printf(const char *, ...);
template <int N> struct Guard { ~Guard() { printf("guard %d \"\t\xff\n", N); } };
thread_local int thrown = 3;
static thread_local double sum;
int started = printf("%ls\n", L"start");
extern "C" int missing() __attribute__((weak));
extern "C" int also_started __attribute__((alias("started")));
static const char *const names[] = {"zero", &"one"[1], "two"};

__attribute__((noinline)) static void act(int kind) {
  Guard<1> guard;
  switch (kind) {
  case 0: printf("%s\n", names[thrown % 3]); break;
  case 1: sum += 1.25; break;
  case 2: throw thrown++;
  case 3: sum *= -7.5; break;
  case 4: throw "text";
  case 5: printf("%d\n", missing ? missing() : also_started); break;
  }
}

int main(int count, char **) {
  for (int kind = 0; kind < 5 + count; kind++) {
    try { act(kind); }
    catch (int number) { printf("%d\n", number); }
    catch (const char *text) { printf("%s %g\n", text, sum); }
  }
}
