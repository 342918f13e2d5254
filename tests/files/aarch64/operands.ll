; Shifts, extensions, masks and products fold into one instruction.
; only: aarch64

; aarch64: add x0, x0, w1, sxth #2
; run: extended(100, -3) == 88
define i64 @extended(i64 %a, i16 %b) {
  %wide = sext i16 %b to i64
  %scaled = shl i64 %wide, 2
  %sum = add i64 %scaled, %a
  ret i64 %sum
}

; aarch64: bic w0, w0, w1, lsr #4
; run: cleared(255, 0x50) == 250
define i32 @cleared(i32 %a, i32 %b) {
  %shifted = lshr i32 %b, 4
  %not = xor i32 %shifted, -1
  %both = and i32 %not, %a
  ret i32 %both
}

; aarch64: ubfx x0, x0, #40, #9
; run: extract(-1) == 511
define i64 @extract(i64 %a) {
  %shifted = lshr i64 %a, 40
  %field = and i64 %shifted, 511
  ret i64 %field
}

; aarch64: sbfx x0, x0, #8, #8
; run: second_byte(0x1280ff) == -128
define i64 @second_byte(i32 %a) {
  %shifted = lshr i32 %a, 8
  %byte = trunc i32 %shifted to i8
  %wide = sext i8 %byte to i64
  ret i64 %wide
}

; The mask keeps copies of the sign, so the two steps are not one field.
; run: sign_then_mask(-1) == 4095
define i32 @sign_then_mask(i8 %a) {
  %wide = sext i8 %a to i32
  %masked = and i32 %wide, 4095
  ret i32 %masked
}

; aarch64: bfi w0, w1, #8, #4
; run: insert(0xffff, 0x35) == 0xf5ff
define i32 @insert(i32 %a, i32 %b) {
  %hole = and i32 %a, -3841
  %shifted = shl i32 %b, 8
  %field = and i32 %shifted, 3840
  %joined = or i32 %hole, %field
  ret i32 %joined
}

; aarch64: smsubl x0, w1, w2, x0
; run: long_product(1, -65536, 65536) == 4294967297
define i64 @long_product(i64 %a, i32 %b, i32 %c) {
  %x = sext i32 %b to i64
  %y = sext i32 %c to i64
  %product = mul i64 %x, %y
  %rest = sub i64 %a, %product
  ret i64 %rest
}

; aarch64: add w0, w0, w0, lsl #3
; run: nine_times(-2) == -18
define i32 @nine_times(i32 %a) {
  %product = mul i32 %a, 9
  ret i32 %product
}

; aarch64: fmsub d0, d0, d1, d2
; run: fused(2.0, 3.0, 10.0) == 4.0
define double @fused(double %a, double %b, double %c) {
  %negated = fneg double %a
  %result = call double @llvm.fmuladd.f64(double %negated, double %b, double %c)
  ret double %result
}

declare double @llvm.fmuladd.f64(double, double, double)
