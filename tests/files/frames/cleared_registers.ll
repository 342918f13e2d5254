; Registers are cleared on the way out, but for the result and those that the caller keeps.

; x86-64: xor esi, esi
; x86-64-not: xor r8d, r8d
; x86-64-not: fldz
; aarch64: mov w1, #0x0
; aarch64-not: mov w5, #0x0
; run: used(40, 2) == 42
define i64 @used(i64 %a, i64 %b) "zero-call-used-regs"="used" {
  %sum = add i64 %a, %b
  ret i64 %sum
}

; x86-64: xor r9d, r9d
; x86-64-not: xor r10d, r10d
; x86-64-not: xorps
; aarch64: mov w7, #0x0
; aarch64-not: mov w9, #0x0
; run: arguments(42) == 42
define i64 @arguments(i64 %a) "zero-call-used-regs"="all-gpr-arg" {
  %r = tail call i64 @used(i64 %a, i64 0)
  ret i64 %r
}

; x86-64: xor r11d, r11d
; x86-64: xorps xmm15, xmm15
; x86-64: fldz
; aarch64: mov w17, #0x0
; aarch64: movi v31.4s, #0x0
; run: all(1.5) == 3.0
define double @all(double %x) "zero-call-used-regs"="all" {
  %twice = fadd double %x, %x
  ret double %twice
}
