declare i32 @abs(i32)

; A shared return is copied to the tail call.
; x86-64:  j_ abs
; aarch64: b abs
; run: shared_return(-4) == 4
; run: shared_return(0) == 9
define i32 @shared_return(i32 %x) {
entry:
  %is_zero = icmp eq i32 %x, 0
  br i1 %is_zero, label %done, label %call
call:
  %magnitude = tail call i32 @abs(i32 %x)
  br label %done
done:
  %result = phi i32 [9, %entry], [%magnitude, %call]
  ret i32 %result
}

; Each comparison has its own branch.
; x86-64-not:  set_
; aarch64-not: cset
; run: either([0], 1, 5, 9) leaves [1]
; run: either([0], 1, 6, 9) leaves [0]
; run: either([0], 2, 6, 3) leaves [1]
define void @either(ptr %flag, i32 %a, i32 %b, i32 %c) {
  %first = icmp eq i32 %a, 1
  %second = icmp eq i32 %b, 5
  %third = icmp slt i32 %c, 4
  %both = select i1 %first, i1 %second, i1 false
  %any = or i1 %both, %third
  br i1 %any, label %set, label %done
set:
  store i32 1, ptr %flag
  br label %done
done:
  ret void
}

; A constant that is no immediate is made before the loop.
; x86-64:  movabs
; x86-64:  add r_, r_
; x86-64:  imul r_, r_
; aarch64: movk
; aarch64: add x_, x_, x_
; aarch64: mul|madd
; run: scramble(2) == 0xb5e3af4b14938afd
define i64 @scramble(i64 %count) {
entry:
  br label %loop
loop:
  %left = phi i64 [%count, %entry], [%next, %loop]
  %hash = phi i64 [0, %entry], [%product, %loop]
  %sum = add i64 %hash, %left
  %product = mul i64 %sum, 5000000011
  %next = add i64 %left, -1
  %done = icmp eq i64 %next, 0
  br i1 %done, label %end, label %loop
end:
  ret i64 %product
}

; x86-64-not:  div
; aarch64-not: udiv
; run: digit_sum(47) == 11
define i32 @digit_sum(i32 %number) {
  %tens = udiv i32 %number, 10
  %units = urem i32 %number, 10
  %sum = add i32 %tens, %units
  ret i32 %sum
}
