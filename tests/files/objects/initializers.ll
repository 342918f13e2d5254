; Constructors run by rising priority, and destructors by falling.
; readelf: .init_array.00200 INIT_ARRAY
; stdout: early
; stdout: late
; stdout: late
; stdout: early
@early_text = private constant [6 x i8] c"early\00"
@late_text = private constant [5 x i8] c"late\00"
@llvm.global_ctors = appending global [2 x { i32, ptr, ptr }] [
  { i32, ptr, ptr } { i32 65535, ptr @late, ptr null }, { i32, ptr, ptr } { i32 200, ptr @early, ptr null }]
@llvm.global_dtors = appending global [2 x { i32, ptr, ptr }] [
  { i32, ptr, ptr } { i32 1000, ptr @late, ptr null }, { i32, ptr, ptr } { i32 200, ptr @early, ptr null }]

declare i32 @puts(ptr)

define internal void @early() {
  call i32 @puts(ptr @early_text)
  ret void
}

define internal void @late() {
  call i32 @puts(ptr @late_text)
  ret void
}

define i32 @main() {
  ret i32 0
}
