; A variadic `win64cc` function takes floats in x registers, and stores them just below its stack arguments.
; only: aarch64
; run: total() == 66.5

; aarch64: sub sp, sp, 64
define win64cc double @sum(double %first, i32 %count, ...) {
entry:
  %list = alloca ptr
  call void @llvm.va_start(ptr %list)
  br label %next
next:
  %left = phi i32 [ %count, %entry ], [ %fewer, %next ]
  %total = phi double [ %first, %entry ], [ %more, %next ]
  %float = va_arg ptr %list, double
  %more = fadd double %total, %float
  %fewer = sub i32 %left, 1
  %ends = icmp eq i32 %fewer, 0
  br i1 %ends, label %done, label %next
done:
  ret double %more
}

define double @total() {
  %sum = call win64cc double (double, i32, ...) @sum(double 0.5, i32 11, double 1.0, double 2.0, double 3.0, double 4.0,
      double 5.0, double 6.0, double 7.0, double 8.0, double 9.0, double 10.0, double 11.0)
  ret double %sum
}
