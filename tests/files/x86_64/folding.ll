; x86-64: add e_, [rdi+rsi*4+8]
; run: add_element([1, 2, 3, 4], 1, 10) == 14
define i32 @add_element(ptr %base, i64 %i, i32 %x) {
  %next = add i64 %i, 2
  %address = getelementptr i32, ptr %base, i64 %next
  %element = load i32, ptr %address
  %sum = add i32 %element, %x
  ret i32 %sum
}

; x86-64: inc dword ptr [rdi+4]
; run: count([0, 6]) leaves [0, 7]
define void @count(ptr %p) {
  %field = getelementptr i8, ptr %p, i64 4
  %old = load i32, ptr %field
  %new = add i32 %old, 1
  store i32 %new, ptr %field
  ret void
}

; A load is not folded past a store that may change it.
; run: old_value([5], 1) == 6 leaves [0]
define i32 @old_value(ptr %p, i32 %x) {
  %old = load i32, ptr %p
  store i32 0, ptr %p
  %sum = add i32 %old, %x
  ret i32 %sum
}

; x86-64: test byte ptr [rdi+1], 4
; x86-64: cmovne|cmove
; run: flag([1024], 1, 2) == 1
; run: flag([1023], 1, 2) == 2
define i32 @flag(ptr %p, i32 %a, i32 %b) {
  %flags = load i32, ptr %p
  %bit = and i32 %flags, 1024
  %set = icmp ne i32 %bit, 0
  %result = select i1 %set, i32 %a, i32 %b
  ret i32 %result
}

; x86-64: lea rax, [rdi+rsi*8+3]
; run: combine(1, 2) == 20
define i64 @combine(i64 %a, i64 %b) {
  %scaled = shl i64 %b, 3
  %sum = add i64 %a, %scaled
  %result = add i64 %sum, 3
  ret i64 %result
}

; x86-64-not: seto
; x86-64: jo|jno
; run: checked(1, 2) == 3
; run: checked(2147483647, 1) == -1
define i32 @checked(i32 %a, i32 %b) {
  %pair = call { i32, i1 } @llvm.sadd.with.overflow.i32(i32 %a, i32 %b)
  %overflows = extractvalue { i32, i1 } %pair, 1
  br i1 %overflows, label %bad, label %good
good:
  %sum = extractvalue { i32, i1 } %pair, 0
  ret i32 %sum
bad:
  ret i32 -1
}

declare { i32, i1 } @llvm.sadd.with.overflow.i32(i32, i32)

; A zero that is made between a comparison and its use must leave the flags alone.
; run: zero_or(1, 2, 9) == 0
; run: zero_or(2, 1, 9) == 9
define i32 @zero_or(i32 %a, i32 %b, i32 %c) {
  %less = icmp slt i32 %a, %b
  %result = select i1 %less, i32 0, i32 %c
  ret i32 %result
}

; run: ordered_equal(1.5, 1.5) == 1
; run: ordered_equal(nan, nan) == 0
define i32 @ordered_equal(double %a, double %b) {
  %equal = fcmp oeq double %a, %b
  %result = zext i1 %equal to i32
  ret i32 %result
}
