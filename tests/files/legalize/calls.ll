; The parts of a result pass untouched through a `musttail` call.
; x86-64-not:  call
; aarch64-not: bl
define signext i24 @forward(i24 signext %value) {
  %result = musttail call signext i24 @negate(i24 signext %value)
  ret i24 %result
}

define signext i24 @negate(i24 signext %value) {
  %result = sub i24 0, %value
  ret i24 %result
}

; Takes `count` groups of five arguments, so that later groups come from the stack.
define double @sum(i32 %count, ...) {
entry:
  %original = alloca [32 x i8], align 16
  %list = alloca [32 x i8], align 16
  call void @llvm.va_start(ptr %original)
  call void @llvm.va_copy(ptr %list, ptr %original)
  br label %loop
loop:
  %left = phi i32 [%count, %entry], [%next, %loop]
  %total = phi double [0.0, %entry], [%new, %loop]
  %int = va_arg ptr %list, i32
  %wide = va_arg ptr %list, i128
  %double = va_arg ptr %list, double
  %quad = va_arg ptr %list, fp128
  %vector = va_arg ptr %list, <4 x float>
  %high = lshr i128 %wide, 64
  %a = sitofp i32 %int to double
  %b = sitofp i128 %high to double
  %c = fptrunc fp128 %quad to double
  %lane = extractelement <4 x float> %vector, i32 3
  %d = fpext float %lane to double
  %ab = fadd double %a, %b
  %cd = fadd double %c, %d
  %abcd = fadd double %ab, %cd
  %group = fadd double %abcd, %double
  %new = fadd double %total, %group
  %next = sub i32 %left, 1
  %more = icmp ne i32 %next, 0
  br i1 %more, label %loop, label %done
done:
  ret double %new
}

; ---
declare void @takes_any(i64, ...)

define void @forwards(i64 %first, ...) {
  ; error: it has an argument where its caller's variadic ones lie
  musttail call void (i64, ...) @takes_any(i64 %first, i64 2, ...)
  ret void
}
