; Landings, signed return addresses and stack probes are there when a function asks.
; only: aarch64

; aarch64: bti c
; run: leaf(1) == 1
define i32 @leaf(i32 %a) "branch-target-enforcement" "sign-return-address"="non-leaf" {
  ret i32 %a
}

; aarch64: pacibsp
; aarch64: autibsp
; aarch64-not: bti
; run: signed_caller(1) == 2
define i32 @signed_caller(i32 %a) "branch-target-enforcement" "sign-return-address"="non-leaf" "sign-return-address-key"="b_key" {
  %b = call i32 @leaf(i32 %a)
  %sum = add i32 %a, %b
  ret i32 %sum
}

; aarch64: str xzr, [sp]
; aarch64: b.ne
; aarch64: str xzr, [sp]
; aarch64: b.hi
; run: probed(70000) == 3
; run: probed(1) == 3
define i8 @probed(i64 %size) "probe-stack"="inline-asm" {
  %fixed = alloca [50000 x i8]
  %block = alloca i8, i64 %size, align 64
  store volatile i8 1, ptr %fixed
  store volatile i8 2, ptr %block
  %a = load volatile i8, ptr %fixed
  %b = load volatile i8, ptr %block
  %sum = add i8 %a, %b
  ret i8 %sum
}
