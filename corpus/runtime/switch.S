// The runtime's switches between the system's stack and a task's. `system_sp` is the lowest address in use on the
// system's stack while a task runs.

// Offsets in a Task.
#define SP 24
#define FP 32
#define PC 40
#define CLOSURE 48
#define CALLER 56

#define FUNCTION(name) .globl name; .type name, %function; name:

    .section .note.GNU-stack, "", %progbits
    .text

#ifdef __x86_64__

// Copies %r13 bytes.
.macro copy_arguments from, to, through
1:  sub $8, %r13
    jb 2f
    movq \from, \through
    movq \through, \to
    jmp 1b
2:
.endm

// void resume(Task *): returns when the task gives way or finishes.
FUNCTION(resume)
    .irp register, rbx, rbp, r12, r13, r14, r15
    push %\register
    .endr
    mov %rsp, system_sp(%rip)
    mov %rsp, scheduler_sp(%rip)
    mov %rdi, %r14
.Lenter:
    mov SP(%r14), %rsp
    mov FP(%r14), %rbp
    mov CLOSURE(%r14), %rdx
    xorps %xmm15, %xmm15
    jmp *PC(%r14)

FUNCTION(start_task)
    call *(%rdx)
    movq $0, PC(%r14)
    jmp .Lleave

FUNCTION(runtime.morestack_noctxt)
    xor %edx, %edx
FUNCTION(runtime.morestack)
    pop PC(%r14)
    mov %rsp, SP(%r14)
    mov %rbp, FP(%r14)
    mov %rdx, CLOSURE(%r14)
    pop CALLER(%r14)
    mov system_sp(%rip), %rsp
    and $-16, %rsp
    mov %r14, %rdi
    call more_stack
    test %al, %al
    jnz .Lenter
.Lleave:
    mov system_sp(%rip), %rsp
    .irp register, r15, r14, r13, r12, rbp, rbx
    pop %\register
    .endr
    ret

// From a task: calls the C function in %r12, which has %r13 bytes of stack arguments.
FUNCTION(objwright_call_c)
    mov %rsp, SP(%r14)
    mov %rbp, FP(%r14)
    mov %rsp, %rbx
    mov system_sp(%rip), %rsp
    sub %r13, %rsp
    and $-16, %rsp
    copy_arguments "8(%rbx,%r13)", "(%rsp,%r13)", %r11
    call *%r12
    // A callback may have moved the task's stack.
    mov SP(%r14), %rsp
    mov FP(%r14), %rbp
    ret

// From C that a task has called: calls the Go function in %r12, whose argument area has %r13 bytes.
FUNCTION(objwright_call_go)
    push %rbp
    push system_sp(%rip)
    push %r13
    mov %rsp, system_sp(%rip)
    mov %rsp, %r15
    mov current(%rip), %r14
    // With the return address that lies there, this makes a frame record.
    mov SP(%r14), %rsp
    push FP(%r14)
    mov %rsp, %rbp
    sub %r13, %rsp
    copy_arguments "32(%r15,%r13)", "(%rsp,%r13)", %xmm15
    xorps %xmm15, %xmm15
    call *%r12
    mov system_sp(%rip), %r15
    mov (%r15), %r13
    copy_arguments "(%rsp,%r13)", "32(%r15,%r13)", %r12
    mov current(%rip), %r14
    mov %rbp, %rsp
    pop FP(%r14)
    mov %rsp, SP(%r14)
    lea 8(%r15), %rsp
    pop system_sp(%rip)
    pop %rbp
    ret

#else

.macro access operation, register, variable
    adrp x17, \variable
    \operation \register, [x17, :lo12:\variable]
.endm

// Copies x21 bytes.
.macro copy_arguments from, to
1:  subs x21, x21, #8
    b.lo 2f
    ldr x16, [\from, x21]
    str x16, [\to, x21]
    b 1b
2:
.endm

.macro preserved operation
    \operation x19, x20, [sp]
    \operation x21, x22, [sp, #16]
    \operation x23, x24, [sp, #32]
    \operation x25, x26, [sp, #48]
    \operation x27, x28, [sp, #64]
    \operation x29, x30, [sp, #80]
    \operation d8, d9, [sp, #96]
    \operation d10, d11, [sp, #112]
    \operation d12, d13, [sp, #128]
    \operation d14, d15, [sp, #144]
.endm

// The bytes of a Go frame for x21 bytes of arguments: those, the return address, and the caller's word.
.macro frame_size register
    add \register, x21, #31
    and \register, \register, #-16
.endm

// void resume(Task *): returns when the task gives way or finishes.
FUNCTION(resume)
    sub sp, sp, #160
    preserved stp
    mov x16, sp
    access str, x16, system_sp
    access str, x16, scheduler_sp
    mov x28, x0
.Lenter:
    ldp x16, x29, [x28, #SP]
    mov sp, x16
    ldp x17, x26, [x28, #PC]
    ldr x30, [x28, #CALLER]
    br x17

FUNCTION(start_task)
    ldr x16, [x26]
    blr x16
    str xzr, [x28, #PC]
    b .Lleave

FUNCTION(runtime.morestack_noctxt)
    mov x26, xzr
FUNCTION(runtime.morestack)
    mov x16, sp
    stp x16, x29, [x28, #SP]
    stp x30, x26, [x28, #PC]
    str x3, [x28, #CALLER]
    access ldr, x16, system_sp
    mov sp, x16
    mov x0, x28
    bl more_stack
    tbnz w0, #0, .Lenter
.Lleave:
    access ldr, x16, system_sp
    mov sp, x16
    preserved ldp
    add sp, sp, #160
    ret

// From a task: calls the C function in x20, which has x21 bytes of stack arguments.
FUNCTION(objwright_call_c)
    mov x19, sp
    stp x19, x29, [x28, #SP]
    str x30, [x28, #PC]
    add x19, x19, #8
    access ldr, x16, system_sp
    sub x16, x16, x21
    and sp, x16, #-16
    copy_arguments x19, sp
    blr x20
    // A callback may have moved the task's stack.
    ldp x16, x29, [x28, #SP]
    mov sp, x16
    ldr x30, [x28, #PC]
    ret

// From C that a task has called: calls the Go function in x20, whose argument area has x21 bytes.
FUNCTION(objwright_call_go)
    stp x29, x30, [sp, #-32]!
    access ldr, x22, system_sp
    stp x21, x22, [sp, #16]
    mov x19, sp
    access str, x19, system_sp
    access ldr, x28, current
    ldp x16, x29, [x28, #SP]
    ldr x30, [x28, #PC]
    frame_size x22
    sub x16, x16, x22
    mov sp, x16
    stp x29, x30, [sp, #-8]
    sub x29, sp, #8
    add x22, x19, #40
    add x23, sp, #8
    copy_arguments x22, x23
    blr x20
    access ldr, x19, system_sp
    ldp x21, x24, [x19, #16]
    ldp x29, x30, [sp, #-8]
    frame_size x22
    add x22, sp, x22
    stp x22, x29, [x28, #SP]
    str x30, [x28, #PC]
    add x22, x19, #40
    add x23, sp, #8
    copy_arguments x23, x22
    mov sp, x19
    access str, x24, system_sp
    ldp x29, x30, [sp], #32
    ret

#endif
