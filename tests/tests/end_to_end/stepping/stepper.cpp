// Calls each subject with a mark in every preserved register, stops at each of its instructions, and, given an
// argument, unwinds.
// Prints the sum of the results, then how many stops there were and at how many the caller's state was not found.
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unwind.h>

#include <vector>

typedef unsigned long word;
word scramble(word x) { return x * 0x9e3779b97f4a7c15 >> 7; }
word touch(void *bytes, word size) {
  static_cast<char *>(bytes)[0] = static_cast<char *>(bytes)[size - 1] = 3;
  return size;
}
word sum_of_twelve(word a, word b, word c, word d, word e, word f, word g, word h, word i, word j, word k, word l) {
  return a + b + c + d + e + f + g + h + i + j + 2 * k + 3 * l;
}
void throw_if_odd(word x) {
  if (x % 2) throw x;
}

extern word (*subjects[])(word);
extern "C" {
extern char __start_stepped[], __stop_stepped[], after_marked_call[];
// Sets each preserved register to 1000 plus its DWARF number, and stores the stack pointer.
word marked_call(word argument, word (*subject)(word), word *stack_pointer);
}

#ifdef __x86_64__
static const int PRESERVED[] = {3, 6, 12, 13, 14, 15};
static char *stopped_at(ucontext_t *context) { return (char *)context->uc_mcontext.gregs[REG_RIP]; }
// The trap flag does the stepping.
static void arm() {}
static void disarm(char *) {}
asm(R"(
  .pushsection .text
  .globl marked_call, after_marked_call
marked_call:
  .cfi_startproc
  .cfi_undefined rip
  sub $56, %rsp
  mov %rbx, 0(%rsp); mov %rbp, 8(%rsp); mov %r12, 16(%rsp); mov %r13, 24(%rsp); mov %r14, 32(%rsp); mov %r15, 40(%rsp)
  mov $1003, %ebx; mov $1006, %ebp; mov $1012, %r12d; mov $1013, %r13d; mov $1014, %r14d; mov $1015, %r15d
  mov %rsp, (%rdx)
  pushf; btsl $8, (%rsp); popf
  call *%rsi
after_marked_call:
  pushf; btrl $8, (%rsp); popf
  mov 0(%rsp), %rbx; mov 8(%rsp), %rbp; mov 16(%rsp), %r12; mov 24(%rsp), %r13; mov 32(%rsp), %r14; mov 40(%rsp), %r15
  add $56, %rsp
  ret
  .cfi_endproc
  .popsection
)");
#else
static const int PRESERVED[] = {19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 72, 73, 74, 75, 76, 77, 78, 79};
static char *stopped_at(ucontext_t *context) { return (char *)context->uc_mcontext.pc; }
// Every instruction is replaced by a breakpoint, and put back when that is reached.
static const std::vector<char> ORIGINAL(__start_stepped, __stop_stepped);
static void arm() {
  word first_page = (word)__start_stepped & ~4095ul;
  mprotect((void *)first_page, (word)__stop_stepped - first_page, PROT_READ | PROT_WRITE | PROT_EXEC);
  for (char *at = __start_stepped; at < __stop_stepped; at += 4) *(unsigned *)at = 0xd4200000;
  __builtin___clear_cache(__start_stepped, __stop_stepped);
}
static void disarm(char *at) {
  memcpy(at, &ORIGINAL[at - __start_stepped], 4);
  __builtin___clear_cache(at, at + 4);
}
asm(R"(
  .pushsection .text
  .globl marked_call, after_marked_call
  .macro transfer op
  \op x19, x20, [sp]; \op x21, x22, [sp, 16]; \op x23, x24, [sp, 32]; \op x25, x26, [sp, 48]; \op x27, x28, [sp, 64]
  \op x29, x30, [sp, 80]; \op d8, d9, [sp, 96]; \op d10, d11, [sp, 112]; \op d12, d13, [sp, 128]; \op d14, d15, [sp, 144]
  .endm
  .balign 4
marked_call:
  .cfi_startproc
  .cfi_undefined x30
  sub sp, sp, 160
  transfer stp
  .irp number, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29
  mov x\number, 1000 + \number
  .endr
  .irp number, 8, 9, 10, 11, 12, 13, 14, 15
  mov x3, 1064 + \number
  fmov d\number, x3
  .endr
  mov x3, sp
  str x3, [x2]
  blr x1
after_marked_call:
  transfer ldp
  add sp, sp, 160
  ret
  .cfi_endproc
  .popsection
)");
#endif

static bool unwinds;
static word caller_stack, stops;
static word faults[64], fault_count;

static _Unwind_Reason_Code find_caller(_Unwind_Context *frame, void *found) {
  if (_Unwind_GetIP(frame) != (word)after_marked_call) return _URC_NO_REASON;
  bool is_intact = _Unwind_GetCFA(frame) == caller_stack;
  for (int number : PRESERVED) is_intact &= _Unwind_GetGR(frame, number) == 1000u + number;
  *static_cast<bool *>(found) = is_intact;
  return _URC_END_OF_STACK;
}

static void on_stop(int, siginfo_t *, void *context) {
  char *at = stopped_at(static_cast<ucontext_t *>(context));
  if (at < __start_stepped || at >= __stop_stepped) return;
  bool found = false;
  if (unwinds) _Unwind_Backtrace(find_caller, &found);
  stops++;
  if (!found) faults[fault_count++ % 64] = at - __start_stepped;
  disarm(at);
}

int main(int argument_count, char **) {
  unwinds = argument_count > 1;
  struct sigaction action = {};
  action.sa_sigaction = on_stop;
  action.sa_flags = SA_SIGINFO;
  sigaction(SIGTRAP, &action, nullptr);

  word total = 0;
  for (auto *subject = subjects; *subject; subject++) {
    for (word argument = 0; argument < 3; argument++) {
      arm();
      total = total * 31 + marked_call(argument, *subject, &caller_stack);
    }
  }
  printf("%lu\n%lu stops, %lu faults\n", total, stops, fault_count);
  for (word index = 0; index < fault_count && index < 64; index++) printf("at offset %#lx\n", faults[index]);
}
