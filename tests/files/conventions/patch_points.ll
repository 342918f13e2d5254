; The companion plants a trap in each patch area, and there prints what the stack map says of the operands.
; stdout: 1: 10 11 42 1099511627776 12 [13]
; stdout: 2: 77 10 11 12 10 11 12 10 11 12 10 11 12
; stdout: 21 77 5

@__LLVM_StackMaps = external global i8
@stack_maps = constant ptr @__LLVM_StackMaps
@numbers = global [3 x i64] [i64 10, i64 11, i64 12]
@format = constant [13 x i8] c"%ld %ld %ld\0A\00"
declare i32 @printf(ptr, ...)
declare void @plant_traps()

define internal i64 @add(i64 %a, i64 %b) {
  %sum = add i64 %a, %b
  ret i64 %sum
}

define i32 @main() {
  %local = alloca i64
  store i64 13, ptr %local
  call void @plant_traps()
  %a = load volatile i64, ptr @numbers
  %b = load volatile i64, ptr getelementptr (i64, ptr @numbers, i64 1)
  %c = load volatile i64, ptr getelementptr (i64, ptr @numbers, i64 2)
  %any = call anyregcc i64 (i64, i32, ptr, i32, ...) @llvm.experimental.patchpoint.i64(i64 1, i32 16, ptr null, i32 2,
      i64 %a, i64 %b, i64 42, i64 1099511627776, i64 %c, ptr %local)
  call void (i64, i32, ...) @llvm.experimental.stackmap(i64 2, i32 16, i64 %any, i64 %a, i64 %b, i64 %c,
      i64 %a, i64 %b, i64 %c, i64 %a, i64 %b, i64 %c, i64 %a, i64 %b, i64 %c)
  ; This one is left to call its target.
  %sum = call i64 (i64, i32, ptr, i32, ...) @llvm.experimental.patchpoint.i64(i64 3, i32 16, ptr @add, i32 2,
      i64 %a, i64 %b, i64 %c)
  %five = sub i64 %a, 5
  call i32 (ptr, ...) @printf(ptr @format, i64 %sum, i64 %any, i64 %five)
  ret i32 0
}
