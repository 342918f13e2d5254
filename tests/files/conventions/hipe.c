#include <stdio.h>

typedef struct { long rounds; char *limit; } Process;
long enter(Process *, long);

// Each round lowers the limit by a page.
__asm__(".pushsection .text; .globl inc_stack_0; inc_stack_0: incq (%rbp); subq $4096, 8(%rbp); ret; .popsection");

int main(void) {
    Process process = {0, (char *)&process + 2 * 4096};
    long answer = enter(&process, 42);
    printf("%ld rounds, %ld\n", process.rounds, answer);
}
