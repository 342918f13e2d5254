; Comparisons stay in the flags, or in the branch itself.
; only: aarch64

; aarch64: ccmp
; aarch64: csinc w0, w2, wzr, _
; run: both(1, 50, 7) == 7
; run: both(1, 3, 7) == 1
; run: both(9, 50, 7) == 1
define i32 @both(i32 %a, i32 %b, i32 %c) {
  %small = icmp slt i32 %a, 5
  %large = icmp ugt i32 %b, 40
  %holds = and i1 %small, %large
  %result = select i1 %holds, i32 %c, i32 1
  ret i32 %result
}

; aarch64: fccmp
; run: either(0, 1.0, 2.0) == true
; run: either(-3, nan, 2.0) == true
; run: either(0, nan, 2.0) == false
define i1 @either(i8 %a, double %x, double %y) {
  %is = icmp eq i8 %a, -3
  %less = fcmp olt double %x, %y
  %holds = select i1 %is, i1 true, i1 %less
  ret i1 %holds
}

; run: differs(1.0, 2.0) == true
; run: differs(1.0, 1.0) == false
; run: differs(nan, 1.0) == false
define i1 @differs(float %x, float %y) {
  %holds = fcmp one float %x, %y
  ret i1 %holds
}

; aarch64: tbz|tbnz x0, #40, ...
; run: bit(0x10000000000) == 3
; run: bit(0xffffffffff) == 4
define i32 @bit(i64 %a) {
  %masked = and i64 %a, 1099511627776
  %clear = icmp eq i64 %masked, 0
  br i1 %clear, label %no, label %yes
yes:
  ret i32 3
no:
  ret i32 4
}

; A range check of a byte needs no mask.
; aarch64-not: and
; run: is_digit("7") == true
; run: is_digit("/") == false
; run: is_digit("\xff") == false
define i1 @is_digit(ptr %p) {
  %byte = load i8, ptr %p
  %place = add i8 %byte, -48
  %holds = icmp ult i8 %place, 10
  ret i1 %holds
}

; aarch64: cinc x0, x0, eq
; run: count(5, 2, 2) == 6
; run: count(5, 2, 3) == 5
define i64 @count(i64 %total, i32 %a, i32 %b) {
  %same = icmp eq i32 %a, %b
  %one = zext i1 %same to i64
  %sum = add i64 %total, %one
  ret i64 %sum
}

; aarch64: cmp w0, #1, lsl #12
; run: below(4096) == true
; run: below(4097) == false
define i1 @below(i32 %a) {
  %holds = icmp ult i32 %a, 4097
  ret i1 %holds
}

; The subtraction sets the flags itself.
; aarch64-not: cmp
; run: clamped_difference(9, 4) == 5
; run: clamped_difference(4, 9) == 0
define i32 @clamped_difference(i32 %a, i32 %b) {
  %difference = sub i32 %a, %b
  %above = icmp ugt i32 %a, %b
  %result = select i1 %above, i32 %difference, i32 0
  ret i32 %result
}

; A sum that wraps has other flags than its comparison with zero.
; run: if_positive(0x7fffffff, 1) == 1
define i32 @if_positive(i32 %a, i32 %b) {
  %sum = add i32 %a, %b
  %positive = icmp sgt i32 %sum, 0
  %result = select i1 %positive, i32 %sum, i32 %b
  ret i32 %result
}
