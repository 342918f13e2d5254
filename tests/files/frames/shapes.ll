define void @fill(ptr %p) noinline {
  store i64 5, ptr %p
  ret void
}

; With 24 bytes of locals, one preserved register, a frame pointer and a call, the epilogue mirrors the prologue.
; x86-64: push rbp
; x86-64: mov rbp, rsp
; x86-64: push rbx
; x86-64: sub rsp, 24
; x86-64: call
; x86-64: add rsp, 24
; x86-64: pop rbx
; x86-64: pop rbp
; x86-64: ret
; aarch64: stp x29, x30, [sp, -48]!
; aarch64: mov x29, sp
; aarch64: ldp x29, x30, [sp], 48
; run: classic(2) == 7
define i64 @classic(i64 %x) "frame-pointer"="all" {
  %locals = alloca [3 x i64], align 8
  call void @fill(ptr %locals)
  %filled = load i64, ptr %locals
  %sum = add i64 %filled, %x
  ret i64 %sum
}

; x86-64-not: push
; aarch64-not: stp|str|sub
; run: no_frame(2) == 3
define i64 @no_frame(i64 %x) {
  %sum = add i64 %x, 1
  ret i64 %sum
}

; x86-64-not: sub rsp, _
; x86-64: mov [rsp-_], rdi
; run: red_zone(4) == 4
define i64 @red_zone(i64 %x) {
  %cells = alloca [16 x i64], align 8
  store volatile i64 %x, ptr %cells
  %back = load volatile i64, ptr %cells
  ret i64 %back
}

; x86-64: sub rsp, 128
; run: no_red_zone(4) == 4
define i64 @no_red_zone(i64 %x) noredzone {
  %cells = alloca [16 x i64], align 8
  store volatile i64 %x, ptr %cells
  %back = load volatile i64, ptr %cells
  ret i64 %back
}

; A sibling call is a jump after the epilogue.
; x86-64: pop rbx
; x86-64: jmp
; aarch64: ldp
; aarch64: b
; run: sibling(2) == 10
define i64 @sibling(i64 %x) {
  %first = call i64 @classic(i64 %x)
  %sum = add i64 %first, %x
  %result = tail call i64 @no_frame(i64 %sum)
  ret i64 %result
}

; Over-aligned locals beside a variable-size one need a base pointer.
; x86-64: and rsp, 0xffffffffffffff80
; x86-64: mov r15, rsp
; run: aligned_and_dynamic(100) == 10
define i64 @aligned_and_dynamic(i64 %size) {
  %aligned = alloca i64, align 128
  %dynamic = alloca i8, i64 %size, align 16
  call void @fill(ptr %aligned)
  call void @fill(ptr %dynamic)
  %address = ptrtoint ptr %aligned to i64
  %misalignment = and i64 %address, 127
  %first = load i64, ptr %aligned
  %second = load i64, ptr %dynamic
  %both = add i64 %first, %second
  %result = add i64 %both, %misalignment
  ret i64 %result
}

; x86-64: lea r11, [rsp-_]
; x86-64: sub rsp, 4096
; x86-64: cmp rsp, r11
; run: probed(100000) == 10
define i64 @probed(i64 %size) "probe-stack"="inline-asm" {
  %large = alloca [3000000 x i8], align 64
  %dynamic = alloca i8, i64 %size, align 16
  call void @fill(ptr %large)
  call void @fill(ptr %dynamic)
  %first = load i64, ptr %large
  %second = load i64, ptr %dynamic
  %both = add i64 %first, %second
  ret i64 %both
}
