; A branch on a constant drops the other side, which here would not link.
; run: known(1) == 2
define i32 @known(i32 %x) {
  %is_constant = call i1 @llvm.is.constant.i32(i32 %x)
  br i1 %is_constant, label %never, label %always
never:
  call void @does_not_exist()
  ret i32 1
always:
  ret i32 2
}

declare i1 @llvm.is.constant.i32(i32)
declare void @does_not_exist()

; Two cases that end alike share the ending.
; run: shared([0, 0, 0, 0], 1) leaves [1, 7, 8, 9]
; run: shared([0, 0, 0, 0], 2) leaves [2, 7, 8, 9]
; run: shared([0, 0, 0, 0], 3) leaves [0, 0, 0, 0]
define void @shared(ptr %p, i32 %which) {
entry:
  %second = getelementptr i8, ptr %p, i64 4
  %third = getelementptr i8, ptr %p, i64 8
  %fourth = getelementptr i8, ptr %p, i64 12
  switch i32 %which, label %done [ i32 1, label %one  i32 2, label %two ]
one:
  store volatile i32 1, ptr %p
  store volatile i32 7, ptr %second
  store volatile i32 8, ptr %third
  store volatile i32 9, ptr %fourth
  br label %done
two:
  store volatile i32 2, ptr %p
  store volatile i32 7, ptr %second
  store volatile i32 8, ptr %third
  store volatile i32 9, ptr %fourth
  br label %done
done:
  ret void
}
