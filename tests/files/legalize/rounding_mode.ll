; The mode that is set is the one that is read back and that arithmetic obeys.

; run: rounded(0, -2.75) == -20
; run: rounded(1, 2.75) == 31
; run: rounded(2, 2.25) == 32
; run: rounded(3, -2.25) == -27
; link: -lm
define i64 @rounded(i32 %mode, double %x) strictfp {
  call void @llvm.set.rounding(i32 %mode)
  %whole = call i64 @llvm.experimental.constrained.lrint.i64.f64(double %x, metadata !"round.dynamic", metadata !"fpexcept.strict")
  %read = call i32 @llvm.get.rounding()
  call void @llvm.set.rounding(i32 1)
  %tens = mul i64 %whole, 10
  %units = zext i32 %read to i64
  %both = add i64 %tens, %units
  ret i64 %both
}
