define i64 @twice(i64 %x) noinline {
  %result = shl i64 %x, 1
  ret i64 %result
}

; The early return saves nothing, though it shares its ending and its arguments live across calls on the other path.
; x86-64: test rdi, rdi
; x86-64: push
; aarch64: cbz|cbnz
; aarch64: stp
; run: early_return(0, 5) == 5
; run: early_return(3, 5) == 20
define i64 @early_return(i64 %a, i64 %b) {
entry:
  %none = icmp eq i64 %a, 0
  br i1 %none, label %done, label %work
work:
  %first = call i64 @twice(i64 %a)
  %second = call i64 @twice(i64 %first)
  %both = add i64 %second, %a
  %all = add i64 %both, %b
  br label %done
done:
  %result = phi i64 [ %b, %entry ], [ %all, %work ]
  ret i64 %result
}

; The frame opens before a loop, not in it.
; x86-64: test rdi, rdi
; x86-64: push
; x86-64-not: mov [rsp], _
; run: repeat(0) == 1
; run: repeat(4) == 16
define i64 @repeat(i64 %count) {
entry:
  %none = icmp eq i64 %count, 0
  br i1 %none, label %done, label %loop
loop:
  %left = phi i64 [ %count, %entry ], [ %fewer, %loop ]
  %value = phi i64 [ 1, %entry ], [ %doubled, %loop ]
  %doubled = call i64 @twice(i64 %value)
  %fewer = add i64 %left, -1
  %again = icmp ne i64 %fewer, 0
  br i1 %again, label %loop, label %done
done:
  %result = phi i64 [ 1, %entry ], [ %doubled, %loop ]
  ret i64 %result
}
