; Data may hold the distance to a symbol or between two labels.
; readelf-not: .data.rel.ro
; run: letter(0) == 97
; run: letter(1) == 99
; run: jump(0) == 10
; run: jump(1) == 20
@first = private unnamed_addr constant [3 x i8] c"ab\00"
@second = private unnamed_addr constant [3 x i8] c"cd\00"
@table = private constant [2 x i32] [
  i32 trunc (i64 sub (i64 ptrtoint (ptr @first to i64), i64 ptrtoint (ptr @table to i64)) to i32),
  i32 trunc (i64 sub (i64 ptrtoint (ptr @second to i64), i64 ptrtoint (ptr @table to i64)) to i32)], align 4
@steps = private constant [2 x i32] [i32 0, i32 trunc (i64 sub (i64 ptrtoint (ptr blockaddress(@jump, %far) to i64),
  i64 ptrtoint (ptr blockaddress(@jump, %near) to i64)) to i32)], align 4

declare ptr @llvm.load.relative.i64(ptr, i64)

define i8 @letter(i64 %index) {
  %offset = shl i64 %index, 2
  %text = call ptr @llvm.load.relative.i64(ptr @table, i64 %offset)
  %letter = load i8, ptr %text
  ret i8 %letter
}

define i32 @jump(i64 %index) {
  %entry = getelementptr i32, ptr @steps, i64 %index
  %step = load i32, ptr %entry
  %target = getelementptr i8, ptr blockaddress(@jump, %near), i32 %step
  indirectbr ptr %target, [label %near, label %far]
near:
  ret i32 10
far:
  ret i32 20
}

; ---
@here = global i32 0
@there = external global i32
; error: cannot hold this difference
@gap = constant i64 sub (i64 ptrtoint (ptr @here to i64), i64 ptrtoint (ptr @there to i64))
