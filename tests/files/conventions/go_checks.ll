; The three forms of Go's stack check, and Go's frame.
; readelf: objwright_pointer_maps
; readelf: .objwright.conventions

declare hidden cc 900 void @use(ptr)

; x86-64: add|lea
; x86-64-not: cmp|xorps|push
; aarch64-not: cmp|str
define cc 900 i64 @leaf(i64 %a, i64 %b) {
  %sum = add i64 %a, %b
  ret i64 %sum
}

; x86-64: cmp rsp, [r14+16]
; x86-64: jbe
; x86-64: push rbp
; x86-64: mov rbp, rsp
; x86-64: ret
; x86-64: mov [rsp+8], al
; x86-64: mov [rsp+16], rbx
; x86-64: call runtime.morestack_noctxt
; x86-64: movzx eax, byte ptr [rsp+8]
; x86-64: jmp
; aarch64: ldr x16, [x28, 16]
; aarch64: cmp sp, x16
; aarch64: b.ls
; aarch64: str x30, [sp, -32]!
; aarch64: stur x29, [sp, -8]
; aarch64: sub x29, sp, 8
; aarch64: ret
; aarch64: strb w0, [sp, 8]
; aarch64: mov x3, x30
; aarch64: bl runtime.morestack_noctxt
define cc 900 void @small(i8 %a, ptr %b) {
  call cc 900 void @use(ptr %b)
  ret void
}

; The frames are of 1,016 and 1,024 bytes.
; x86-64: lea r12, [rsp-888]
; x86-64: cmp r12, [r14+16]
; x86-64: call runtime.morestack
; aarch64: sub x17, sp, 896
; aarch64: cmp x17, x16 ...
; aarch64: bl runtime.morestack
define cc 900 void @medium(ptr nest %closure) {
  %room = alloca [1000 x i8]
  call cc 900 void @use(ptr %room)
  ret void
}

; x86-64: mov r12, rsp
; x86-64: sub r12, _
; x86-64: jb
; x86-64: cmp r12, [r14+16]
; aarch64: subs x17, ...
; aarch64: b.cc|b.lo
; aarch64: cmp x17, x16 ...
define cc 900 void @large() {
  %room = alloca [5000 x i8]
  call cc 900 void @use(ptr %room)
  ret void
}

; x86-64-not: cmp
; aarch64-not: cmp
define cc 900 void @unchecked(ptr %a) "nosplit" {
  call cc 900 void @use(ptr %a)
  ret void
}

; A wrapper from ABI0 finds the goroutine and makes the zero.
; x86-64: mov r14, fs:_
; x86-64: xorps xmm15, xmm15
; x86-64: call use
define cc 901 void @wrapper(ptr %a) "nosplit" {
  call cc 900 void @use(ptr %a)
  ret void
}
