; Another object's definition may have only the type's alignment, and may cross a page.
; stdout: 5

@table = weak dso_local global [8 x i32] zeroinitializer

define i32 @sum() {
  %first = load volatile i32, ptr @table, align 4
  %fourth = load volatile i32, ptr getelementptr (i8, ptr @table, i64 12), align 4
  %sum = add i32 %first, %fourth
  ret i32 %sum
}

declare i32 @printf(ptr, ...)
@format = constant [4 x i8] c"%d\0A\00"

define i32 @main() {
  %sum = call i32 @sum()
  call i32 (ptr, ...) @printf(ptr @format, i32 %sum)
  ret i32 0
}
