; only: x86-64
; run: swapped(0x01020304) == 0x04030201
define i32 @swapped(i32 %x) {
  %swapped = call i32 asm "bswap $0", "=r,0,~{dirflag},~{fpsr},~{flags}"(i32 %x)
  ret i32 %swapped
}

; run: high_half(0x8000000000000000, 6) == 3
define i64 @high_half(i64 %a, i64 %b) {
  %product = call { i64, i64 } asm "mulq $3", "={ax},={dx},%0,rm"(i64 %a, i64 %b)
  %high = extractvalue { i64, i64 } %product, 1
  ret i64 %high
}

; Every x86-64 processor has SSE2. The run also checks that rbx comes back.
; run: has_sse2() == 1
define i32 @has_sse2() {
  %leaf = call { i32, i32, i32, i32 } asm "  xchgq  %rbx,${1:q}\0A  cpuid\0A  xchgq  %rbx,${1:q}", "={ax},=r,={cx},={dx},0"(i32 1)
  %plain = call { i32, i32, i32, i32 } asm ".byte 0x0f, 0xa2", "={ax},={bx},={cx},={dx},0"(i32 1)
  %intel = call { i32, i32 } asm inteldialect "mov ${0:q}, rbx\0Acpuid\0Axchg ${0:q}, rbx", "=&r,=&{dx},{ax},~{rax},~{rcx}"(i32 1)
  %first = extractvalue { i32, i32, i32, i32 } %leaf, 3
  %second = extractvalue { i32, i32, i32, i32 } %plain, 3
  %third = extractvalue { i32, i32 } %intel, 1
  %both = and i32 %first, %second
  %all = and i32 %both, %third
  %shifted = lshr i32 %all, 26
  %bit = and i32 %shifted, 1
  ret i32 %bit
}

; Closing a descriptor that is not open gives -EBADF.
; run: close_bad() == -9
define i64 @close_bad() {
  %result = call i64 asm sideeffect "syscall", "={ax},{ax},{di},~{rcx},~{r11},~{memory}"(i64 3, i64 -1)
  ret i64 %result
}

; x86-64: lock sub dword ptr [_], 1
; x86-64: pause
; run: reaches_zero([1]) == 1 leaves [0]
; run: reaches_zero([5]) == 0 leaves [4]
define i8 @reaches_zero(ptr %p) {
  %zero = call i8 asm sideeffect "lock; subl $2, $0", "=*m,={@ccz},ir,*m"(ptr elementtype(i32) %p, i32 1, ptr elementtype(i32) %p)
  call void asm sideeffect "rep; nop", ""()
  ret i8 %zero
}

; A register that the template borrows is saved too, so that the frame unwinds from within it.
; x86-64: push rbx
; x86-64: cpuid
define i32 @borrows() {
  %leaf = call { i32, i32 } asm "xchgq %rbx, ${1:q}; cpuid; xchgq %rbx, ${1:q}", "={ax},=r,0,~{rcx},~{rdx}"(i32 0)
  %vendor = extractvalue { i32, i32 } %leaf, 1
  ret i32 %vendor
}

; run: survives_clobbers(7) == 7
define i64 @survives_clobbers(i64 %x) {
  call void asm sideeffect "xorl %ebx, %ebx; xorl %edi, %edi; movq $$0, %r12", "~{rbx},~{rdi},~{r12}"()
  ret i64 %x
}

; ---
; only: x86-64
define void @clobbers_frame_pointer() "frame-pointer"="all" { ; error: needs rbp
  call void asm sideeffect "", "~{rbp}"()
  ret void
}

; ---
; only: x86-64
define void @variable_as_immediate(i32 %x) {
  call void asm sideeffect "int $0", "i"(i32 %x) ; error: cannot meet the constraint `i`
  ret void
}
