; Each kind of scalar travels to a function and back.

; x86-64-not:  push
; aarch64-not: stp|str
; run: difference(3, 5) == -2
; run: difference(0x8000000000000000, 1) == 0x7fffffffffffffff
define i64 @difference(i64 %a, i64 %b) {
  %result = sub i64 %a, %b
  ret i64 %result
}

; run: is_negative(-1) == true
; run: is_negative(127) == false
define i1 @is_negative(i8 signext %value) {
  %result = icmp slt i8 %value, 0
  ret i1 %result
}

; run: successor(0xffffffffffffffff) == 0x10000000000000000
define i128 @successor(i128 %value) {
  %result = add i128 %value, 1
  ret i128 %result
}

; x86-64:  divsd xmm_, xmm_
; aarch64: fdiv d0, d0, d_
; run: quotient(1, 8) == 0.125
; run: quotient(-1, 0) == -inf
; run: quotient(0, 0) == nan
; run: quotient(0, -1) == -0.0
define double @quotient(double %a, float %b) {
  %wide = fpext float %b to double
  %result = fdiv double %a, %wide
  ret double %result
}

; run: put(i16[1, 2, 3], 1, -7) leaves [1, -7, 3]
define void @put(ptr %base, i64 %i, i16 %value) {
  %address = getelementptr i16, ptr %base, i64 %i
  store i16 %value, ptr %address
  ret void
}
