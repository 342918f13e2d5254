declare void @llvm.lifetime.start.p0(i64, ptr)
declare void @llvm.lifetime.end.p0(i64, ptr)

define void @put(ptr %p, i64 %value) noinline {
  store i64 %value, ptr %p
  ret void
}

; Two slots that are never alive together share 1,024 bytes, and the one that overlaps both keeps its own.
; x86-64: sub rsp, 2048
; aarch64: sub sp, sp, 2048
; run: three_slots() == 6
define i64 @three_slots() {
  %outer = alloca [1024 x i8], align 16
  %first = alloca [1024 x i8], align 16
  %second = alloca [1024 x i8], align 16
  call void @llvm.lifetime.start.p0(i64 1024, ptr %outer)
  call void @put(ptr %outer, i64 1)
  call void @llvm.lifetime.start.p0(i64 1024, ptr %first)
  call void @put(ptr %first, i64 2)
  %two = load i64, ptr %first
  call void @llvm.lifetime.end.p0(i64 1024, ptr %first)
  call void @llvm.lifetime.start.p0(i64 1024, ptr %second)
  call void @put(ptr %second, i64 3)
  %three = load i64, ptr %second
  call void @llvm.lifetime.end.p0(i64 1024, ptr %second)
  %one = load i64, ptr %outer
  call void @llvm.lifetime.end.p0(i64 1024, ptr %outer)
  %five = add i64 %two, %three
  %six = add i64 %five, %one
  ret i64 %six
}
