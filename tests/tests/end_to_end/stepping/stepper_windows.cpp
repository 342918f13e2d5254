// As stepper.cpp, for Windows: the trap flag stops each instruction, and RtlVirtualUnwind walks up from there.
#include <stdio.h>
#include <string.h>
#include <windows.h>

typedef unsigned long long word;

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
extern char after_marked_call[];
// Sets each preserved integer register to 1000 plus its number, each such vector to 2000 plus its, and stores rsp.
word marked_call(word argument, word (*subject)(word), word *stack_pointer);
}

asm(R"(
  .text
  .globl marked_call, after_marked_call
marked_call:
  .irp name, rbx, rbp, rsi, rdi, r12, r13, r14, r15
    push %\name
  .endr
  sub $200, %rsp
  .irp number, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
    movups %xmm\number, 16 * \number - 64(%rsp)
    mov $2000 + \number, %eax
    movq %rax, %xmm\number
  .endr
  mov $1003, %ebx; mov $1005, %ebp; mov $1006, %esi; mov $1007, %edi
  mov $1012, %r12d; mov $1013, %r13d; mov $1014, %r14d; mov $1015, %r15d
  mov %rsp, (%r8)
  pushf; btsl $8, (%rsp); popf
  call *%rdx
after_marked_call:
  .irp number, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
    movups 16 * \number - 64(%rsp), %xmm\number
  .endr
  add $200, %rsp
  .irp name, r15, r14, r13, r12, rdi, rsi, rbp, rbx
    pop %\name
  .endr
  ret
)");

static bool unwinds;
static word first_stepped, end_of_stepped, caller_stack, stops;
static word faults[64], fault_count;

static bool finds_caller(CONTEXT context) {
  for (int depth = 0; depth < 4 && context.Rip != (word)after_marked_call; depth++) {
    DWORD64 base, frame;
    void *data;
    if (RUNTIME_FUNCTION *entry = RtlLookupFunctionEntry(context.Rip, &base, nullptr)) {
      RtlVirtualUnwind(UNW_FLAG_NHANDLER, base, context.Rip, entry, &context, &data, &frame, nullptr);
    } else {
      context.Rip = *(word *)context.Rsp, context.Rsp += 8;
    }
  }
  bool is_intact = context.Rip == (word)after_marked_call && context.Rsp == caller_stack;
  const int PRESERVED[] = {3, 5, 6, 7, 12, 13, 14, 15};
  for (int number : PRESERVED) is_intact &= (&context.Rax)[number] == 1000u + number;
  for (int number = 6; number < 16; number++) is_intact &= (&context.Xmm0)[number].Low == 2000u + number;
  return is_intact;
}

static LONG WINAPI on_stop(EXCEPTION_POINTERS *stop) {
  if (stop->ExceptionRecord->ExceptionCode != EXCEPTION_SINGLE_STEP) return EXCEPTION_CONTINUE_SEARCH;
  CONTEXT *context = stop->ContextRecord;
  if (context->Rip >= first_stepped && context->Rip < end_of_stepped) {
    stops++;
    if (unwinds && !finds_caller(*context)) faults[fault_count++ % 64] = context->Rip - first_stepped;
  }
  // Stepping through the system's unwinder takes too long, so it ends at a throw.
  bool throws = context->Rip == (word)throw_if_odd && context->Rcx % 2;
  context->EFlags = context->Rip == (word)after_marked_call || throws ? context->EFlags & ~0x100 : context->EFlags | 0x100;
  return EXCEPTION_CONTINUE_EXECUTION;
}

int main(int argument_count, char **) {
  unwinds = argument_count > 1;
  char *base = (char *)GetModuleHandle(nullptr);
  auto *headers = (IMAGE_NT_HEADERS *)(base + ((IMAGE_DOS_HEADER *)base)->e_lfanew);
  IMAGE_SECTION_HEADER *section = IMAGE_FIRST_SECTION(headers);
  while (strcmp((char *)section->Name, "stepped")) section++;
  first_stepped = (word)base + section->VirtualAddress, end_of_stepped = first_stepped + section->Misc.VirtualSize;
  AddVectoredExceptionHandler(1, on_stop);

  word total = 0;
  for (auto *subject = subjects; *subject; subject++)
    for (word argument = 0; argument < 3; argument++) total = total * 31 + marked_call(argument, *subject, &caller_stack);
  printf("%llu\n%llu stops, %llu faults\n", total, stops, fault_count);
  for (word index = 0; index < fault_count && index < 64; index++) printf("at offset %#llx\n", faults[index]);
}
