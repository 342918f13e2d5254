; An aligned load folds into the operation.
; x86-64:  paddd xmm0, [rsi]
; aarch64: add v_ ...
; run:     add([1, 2, 3, 4], [10, 20, 30, 40]) leaves [11, 22, 33, 44]
define void @add(ptr %a, ptr %b) {
  %x = load <4 x i32>, ptr %a, align 4
  %y = load <4 x i32>, ptr %b, align 16
  %sum = add <4 x i32> %x, %y
  store <4 x i32> %sum, ptr %a
  ret void
}

; A short vector touches only its own bytes, and never goes through the stack.
; x86-64-not:  _ ... rsp ...
; aarch64-not: _ ... sp ...
; run:         short([1, 2, 3, 4]) leaves [2, 4, 6, 4]
define void @short(ptr %a) {
  %x = load <3 x i32>, ptr %a, align 4
  %doubled = shl <3 x i32> %x, <i32 1, i32 1, i32 1>
  store <3 x i32> %doubled, ptr %a, align 4
  ret void
}

; x86-64:  pmulhuw
; aarch64: umull
; aarch64: addv
; run:     dot(i16[1, 2, 3, 4, 5, 6, 7, 8], i16[1, 1, 1, 1, 1, 1, 1, 1000]) == 8028
define i32 @dot(ptr %a, ptr %b) {
  %x = load <8 x i16>, ptr %a
  %y = load <8 x i16>, ptr %b
  %wide_x = zext <8 x i16> %x to <8 x i32>
  %wide_y = zext <8 x i16> %y to <8 x i32>
  %products = mul <8 x i32> %wide_x, %wide_y
  %sum = call i32 @llvm.vector.reduce.add.v8i32(<8 x i32> %products)
  ret i32 %sum
}

@first = internal global i32 11
@second = internal global i32 22

; Addresses in a vector constant are put together at run time.
; run: addresses(0, 0) == 11
; run: addresses(1, 0) == 22
; run: addresses(0, 1) == 22
define i32 @addresses(i32 %lane, i1 %swaps) {
entry:
  br i1 %swaps, label %swapped, label %join
swapped:
  br label %join
join:
  %both = phi <2 x ptr> [<ptr @first, ptr @second>, %entry], [<ptr @second, ptr @first>, %swapped]
  %moved = getelementptr i32, <2 x ptr> %both, <2 x i64> <i64 1, i64 1>
  %beyond = extractelement <2 x ptr> %moved, i32 %lane
  %address = getelementptr i32, ptr %beyond, i64 -1
  %value = load i32, ptr %address
  ret i32 %value
}
