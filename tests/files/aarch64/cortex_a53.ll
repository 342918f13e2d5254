; Erratum 835769: no multiply-accumulate of 64 bits directly follows a memory access.
; only: aarch64
; flags: --features +fix-cortex-a53-835769

; aarch64: ldr
; aarch64: nop
; aarch64: madd
; run: accumulate([3], 4, 5) == 17
define i64 @accumulate(ptr %p, i64 %b, i64 %c) {
  %a = load i64, ptr %p
  %product = mul i64 %a, %b
  %sum = add i64 %product, %c
  ret i64 %sum
}
