; only: x86-64

; x86-64: mulsd
; x86-64: subsd
; x86-64-not: xorps
; run: less_product(2, 3, 10) == 4
define double @less_product(double %a, double %b, double %c) {
  %negated = fneg double %b
  %result = call double @llvm.fmuladd.f64(double %a, double %negated, double %c)
  ret double %result
}

; x86-64-not: xorps
; run: product_less(2, 3, 10) == -4
define float @product_less(float %a, float %b, float %c) {
  %negated = fneg float %c
  %result = call float @llvm.fmuladd.f32(float %a, float %b, float %negated)
  ret float %result
}

; x86-64: addss xmm0, xmm0
; run: twice(1.5) == 3
define float @twice(float %a) {
  %result = fmul float %a, 2.0
  ret float %result
}

; x86-64: ucomisd xmm0, xmm0
; run: is_nan(nan) == true
; run: is_nan(inf) == false
define i1 @is_nan(double %a) {
  %result = fcmp uno double %a, 0.0
  ret i1 %result
}
