; only: x86-64

; The zeros for the phis must not be made with `xor` while the comparison's flags wait for the x87 pop.
; run: ordered(1.5, 7) == 0
; run: less(1.5, 7) == 0
; run: less(2.5, 7) == 49
define i64 @ordered(double %a, i64 %n) {
entry:
  %wide = fpext double %a to x86_fp80
  %holds = fcmp ord x86_fp80 %wide, 0xK40008000000000000000
  br i1 %holds, label %join, label %other
other:
  %square = mul i64 %n, %n
  store volatile i64 %square, ptr @sink
  br label %join
join:
  %result = phi i64 [ 0, %entry ], [ %square, %other ]
  store volatile i64 %n, ptr @sink
  store volatile i64 %result, ptr @sink
  ret i64 %result
}

define i64 @less(double %a, i64 %n) {
entry:
  %wide = fpext double %a to x86_fp80
  %holds = fcmp olt x86_fp80 %wide, 0xK40008000000000000000
  br i1 %holds, label %join, label %other
other:
  %square = mul i64 %n, %n
  store volatile i64 %square, ptr @sink
  br label %join
join:
  %result = phi i64 [ 0, %entry ], [ %square, %other ]
  store volatile i64 %n, ptr @sink
  store volatile i64 %result, ptr @sink
  ret i64 %result
}

@sink = internal global i64 0
