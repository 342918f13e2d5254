declare void @use(ptr)
declare void @next()

; x86-64:  call __stack_chk_fail
; aarch64: bl __stack_chk_fail
define void @characters() ssp {
  %buffer = alloca [8 x i8]
  call void @use(ptr %buffer)
  ret void
}

; x86-64-not:  call __stack_chk_fail
; aarch64-not: bl __stack_chk_fail
define void @integers() ssp {
  %buffer = alloca [8 x i32]
  call void @use(ptr %buffer)
  ret void
}

; x86-64:  call __stack_chk_fail
; aarch64: bl __stack_chk_fail
define void @address_taken() sspstrong {
  %variable = alloca i32
  call void @use(ptr %variable)
  ret void
}

; x86-64-not:  call __stack_chk_fail
; aarch64-not: bl __stack_chk_fail
define void @address_kept() sspstrong {
  %variable = alloca i32
  store volatile i32 1, ptr %variable
  ret void
}

; The check comes before a tail call.
; x86-64:  jmp next
; x86-64:  call __stack_chk_fail
; aarch64: b next
; aarch64: bl __stack_chk_fail
define void @always() sspreq {
  tail call void @next()
  ret void
}

; ---
; An overflow is caught before the function returns.
; stdout: intact
; stdout: smashed
@intact = private constant [7 x i8] c"intact\00"
@smashed = private constant [8 x i8] c"smashed\00"

declare i32 @puts(ptr)
declare void @exit(i32)


define void @__stack_chk_fail() {
  call i32 @puts(ptr @smashed)
  call void @exit(i32 0)
  unreachable
}

define void @fill(i64 %size) sspstrong {
  %buffer = alloca [16 x i8]
  call void @llvm.memset.p0.i64(ptr %buffer, i8 65, i64 %size, i1 true)
  ret void
}

define i32 @main() {
  call void @fill(i64 16)
  call i32 @puts(ptr @intact)
  call void @fill(i64 40)
  ret i32 1
}
