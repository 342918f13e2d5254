; link: -lm
; A tie goes to the even neighbour, and a NaN stays one.
; run: from_float(0x1.01p0) == 0x3f80
; run: from_float(0x1.03p0) == 0x3f82
; run: from_float(nan) == 0x7fc0
define i16 @from_float(float %value) {
  %short = fptrunc float %value to bfloat
  %bits = bitcast bfloat %short to i16
  ret i16 %bits
}

; Rounding to `float` first would make ties of these.
; run: from_double(0x1.0100000001p0) == 0x3f81
; run: from_double(0x1.02ffffffffp0) == 0x3f81
define i16 @from_double(double %value) {
  %short = fptrunc double %value to bfloat
  %bits = bitcast bfloat %short to i16
  ret i16 %bits
}

; run: short_sum(3, 4) == 7.0
define double @short_sum(i32 %a, i64 %b) {
  %x = sitofp i32 %a to bfloat
  %y = uitofp i64 %b to bfloat
  %sum = fadd bfloat %x, %y
  %result = fpext bfloat %sum to double
  ret double %result
}

; run: half_of_wide(-2049) == -2048
define i128 @half_of_wide(i128 %value) {
  %half = sitofp i128 %value to half
  %result = fptosi half %half to i128
  ret i128 %result
}

; `fp128` has libm functions of its own on x86-64.
; x86-64:  call|jmp sqrtf128
; aarch64: bl|b sqrtl
; run:     root(2.25) == 1.5
define fp128 @root(fp128 %value) {
  %result = call fp128 @llvm.sqrt.f128(fp128 %value)
  ret fp128 %result
}

; run: exponents(48.0) == 8
define i32 @exponents(float %value) {
  %vector = insertelement <2 x float> <float poison, float 2.0>, float %value, i32 0
  %pair = call { <2 x float>, <2 x i32> } @llvm.frexp.v2f32.v2i32(<2 x float> %vector)
  %exponents = extractvalue { <2 x float>, <2 x i32> } %pair, 1
  %sum = call i32 @llvm.vector.reduce.add.v2i32(<2 x i32> %exponents)
  ret i32 %sum
}
