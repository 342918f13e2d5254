// Each check names the line at which it fails.
int printf(const char *, ...);
#define CHECK(holds) ((holds) ? 0 : printf("line %d\n", __LINE__))
#define APART __attribute__((noinline))
#ifdef __x86_64__
#define EITHER(x86, arm) x86
#else
#define EITHER(x86, arm) arm
#endif
typedef int four __attribute__((vector_size(16)));

// Macros and symbols are shared by the module's assembly and every function's.
asm(".macro twice what:vararg\n\\what\n\\what\n.endm\n"
    ".globl forty\n.type forty, @function\nforty:\n.cfi_startproc\n" EITHER("movl $40, %eax", "mov w0, #40") "\nret\n"
    ".cfi_endproc\n.size forty, . - forty\n.set uses, 0");
int forty(void);
long counter = 5;
#define COUNT_USE asm volatile(".set uses, uses + 1\n.pushsection uses_seen, \"a\"\n.byte uses\n.popsection")
extern const char __start_uses_seen[], __stop_uses_seen[];

APART static long plus_two(long x) {
  COUNT_USE;
  asm(EITHER("twice incq %0", "twice add %0, %0, #1") : "+r"(x) : : "cc");
  return x;
}

__attribute__((naked)) long through_naked(long x) {
  asm(EITHER("addq $3, %%rdi; jmp %P0", "add x0, x0, #3; b %0") : : "X"(plus_two));
}

APART int classify(long x) {
  long less;
  COUNT_USE;
  asm goto(EITHER("movq %1, %0; subq $1, %0; js %l[below]; jz %l[zero]", "subs %0, %1, #1; b.mi %l[below]; b.eq %l[zero]")
           : "=&r"(less) : "r"(x) : "cc" : below, zero);
  return less;
below:
  return less * 100;
zero:
  return 77;
}

// The function's own branches, tables and padding must follow the template's size.
APART int around_long_template(int rounds) {
  int total = 0;
  for (int round = 0; round < rounds; round++) {
    switch (round % 6) {
    case 0: asm volatile(".rept 200\nnop\n.endr\n.p2align 6"); total += 1; break;
    case 1: asm volatile("again%=: " EITHER("incl %0; testl $7, %0; jnz", "add %w0, %w0, #1; tst %w0, #7; b.ne") " again%=" : "+r"(total) : : "cc"); break;
    case 2: asm volatile(".if 0\nnop\n.endif"); total *= 3; break;
    case 3: total -= forty(); break;
    case 4: total ^= 5; break;
    }
  }
  return total;
}

APART static void operands(long x, four lanes, double real) {
  long local[2] = {1, 2}, copy;
  int is_less;
#ifdef __x86_64__
  asm("addq %2, %0; addq %2, %H0; addq %2, 0+%1" : "+m"(local), "+m"(counter) : "r"(x) : "cc");
  asm("cmpq %2, %1" : "=@ccl"(is_less) : "r"(x), "e"(8));
  asm("paddd %1, %0" : "+x"(lanes) : "xm"(lanes));
  asm("movq %1, %0" : "=r"(copy) : "r"(real));
#else
  asm("ldr x9, %0; add x9, x9, %2; str x9, %0; ldr x9, %1; add x9, x9, %2; str x9, %1" : "+Q"(local[0]), "+Q"(counter) : "r"(x) : "x9");
  local[1] += x;
  asm("cmp %1, %2" : "=@cclt"(is_less) : "r"(x), "I"(8));
  asm("add %0.4s, %0.4s, %0.4s" : "+w"(lanes));
  asm("mov %0, %1" : "=r"(copy) : "r"(real));
#endif
  CHECK(local[0] == 8 && local[1] == 9 && counter == 12 && is_less);
  CHECK(lanes[0] == 2 && lanes[3] == 8 && copy == 0x4000000000000000);
}

#ifdef __x86_64__
__attribute__((target("avx2"))) APART static void in_ymm(void) {
  int __attribute__((vector_size(32))) lanes = {1, 2, 3, 4, 5, 6, 7, 8}, doubled;
  asm("vpaddd %1, %1, %0" : "=x"(doubled) : "x"(lanes));
  CHECK(doubled[0] == 2 && doubled[7] == 16);
}

APART static void special(long x, long double wide) {
  long double sine, cosine, scaled;
  asm("fsincos" : "=t"(cosine), "=u"(sine) : "0"(wide - 2));
  asm("fscale" : "=t"(scaled) : "0"(wide), "u"(3.0L));
  CHECK(sine == 0 && cosine == 1 && scaled == 16);
  asm("fyl2x" : "=t"(scaled) : "0"(8.0L), "u"(wide) : "st(1)");
  CHECK(scaled == 6);
  // A value left on the x87 stack would overflow it by now.
  for (int round = 0; round < 10; round++)
    asm volatile("fadd %2, %0" : "=&t"(scaled) : "0"(scaled), "f"(wide));
  CHECK(scaled == 26);

  long in_mmx = x;
  asm("paddd %0, %0" : "+y"(in_mmx));
  CHECK(in_mmx == 14);
  asm volatile("emms");
  if (__builtin_cpu_supports("avx2"))
    in_ymm();

  unsigned short swapped = 0x1234;
  asm("xchgb %b0, %h0" : "+Q"(swapped));
  unsigned __int128 product;
  asm("mulq %2" : "=A"(product) : "a"(x), "rm"(1UL << 63) : "cc");
  CHECK(swapped == 0x3412 && product == (unsigned __int128)7 << 63);

  long address, negated, from_memory, pushed;
  asm("leaq %a1, %0" : "=r"(address) : "p"(&counter));
  asm("{movq $%n1, %0|mov %0, %n1}" : "=r"(negated) : "n"(4));
  asm(".intel_syntax noprefix\nmov %V0, 9\n.att_syntax" : "=r"(from_memory));
  register void *stack asm("rsp");
  asm("subq $128, %%rsp; .cfi_remember_state; pushq %2; popq %0; .cfi_restore_state; addq $128, %%rsp" : "=r"(pushed), "+r"(stack) : "r"(x));
  CHECK(address == (long)&counter && negated == -4 && from_memory == 9 && pushed == 7);

  register double last asm("xmm15") = 1.5;
  asm("addsd %0, %0" : "+x"(last));
  CHECK(last == 3);

  // More operands than registers, unless outputs share with inputs.
  long a, b, c, d, e, f, g, h;
  asm("pushq %8; pushq %9; pushq %10; pushq %11; pushq %12; pushq %13; pushq %14; pushq %15;"
      "popq %0; popq %1; popq %2; popq %3; popq %4; popq %5; popq %6; popq %7"
      : "=r"(a), "=r"(b), "=r"(c), "=r"(d), "=r"(e), "=r"(f), "=r"(g), "=r"(h)
      : "r"(x), "r"(x + 1), "r"(x + 2), "r"(x + 3), "r"(x + 4), "r"(x + 5), "r"(x + 6), "r"(x + 7));
  CHECK(a == 14 && b == 13 && c == 12 && d == 11 && e == 10 && f == 9 && g == 8 && h == 7);
}
#else
APART static void special(long x, long double wide) {
  register long first asm("x16") = x;
  long pooled;
  asm("add %0, %0, %0; ldr %1, =0x123456789a" : "+r"(first), "=r"(pooled));
  CHECK(first == 14 && pooled == 0x123456789a && wide == 2);
}
#endif

int main(void) {
  CHECK(forty() == 40 && plus_two(1) == 3 && through_naked(1) == 6);
  CHECK(classify(8) == 7 && classify(-2) == -300 && classify(1) == 77);
  CHECK(around_long_template(6) == (-16 ^ 5));
  CHECK(__stop_uses_seen - __start_uses_seen == 2 && __start_uses_seen[1] == 2);
  operands(7, (four){1, 2, 3, 4}, 2.0);
  special(7, 2);
  printf("done\n");
}
