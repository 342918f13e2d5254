; `win64cc` is gcc's `ms_abi`, in both directions.
; only: x86-64
; stdout: 1 2.5 3 4.5 5 6.5 [7 8 9 10]
; stdout: 1 2.5 3 4.5 5 6.5
; stdout: 22.5 10

declare win64cc void @show(i32, double, i64, float, i8, double, <4 x i32>)
declare win64cc void @show_list(i32, ...)

define win64cc void @relay(i32 %a, double %b, i64 %c, float %d, i8 %e, double %f, <4 x i32> %g) {
  call win64cc void @show(i32 %a, double %b, i64 %c, float %d, i8 %e, double %f, <4 x i32> %g)
  call win64cc void (i32, ...) @show_list(i32 %a, double %b, i64 %c, double 4.5, i32 5, double %f)
  ret void
}

; Adds up `count` pairs of an integer and a double.
define win64cc double @sum(i32 %count, ...) {
entry:
  %list = alloca ptr
  call void @llvm.va_start(ptr %list)
  br label %next
next:
  %left = phi i32 [ %count, %entry ], [ %fewer, %next ]
  %total = phi double [ 0.0, %entry ], [ %both, %next ]
  %integer = va_arg ptr %list, i32
  %float = va_arg ptr %list, double
  %converted = sitofp i32 %integer to double
  %one = fadd double %total, %converted
  %both = fadd double %one, %float
  %fewer = sub i32 %left, 1
  %ends = icmp eq i32 %fewer, 0
  br i1 %ends, label %done, label %next
done:
  ret double %both
}

; A leaf that leaves xmm15 alone need not save it.
; x86-64-not: movups
define win64cc i32 @last(ptr byval([3 x i32]) %triple) {
  %address = getelementptr i32, ptr %triple, i64 2
  %last = load i32, ptr %address
  ret i32 %last
}
