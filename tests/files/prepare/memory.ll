@text = private constant [4 x i8] c"abc\00"

declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)
declare void @llvm.memset.inline.p0.i64(ptr, i8, i64, i1)
declare i32 @bcmp(ptr, ptr, i64)

; Fifteen bytes are two words that overlap.
; x86-64:     mov r_, [rsi+7]
; x86-64-not: call
; aarch64:    ldur x_, [x1, 7]
define void @fifteen(ptr %to, ptr %from) {
  call void @llvm.memcpy.p0.p0.i64(ptr %to, ptr %from, i64 15, i1 false)
  ret void
}

; x86-64:  call memcpy
; aarch64: bl memcpy
define void @large(ptr %to, ptr %from) {
  call void @llvm.memcpy.p0.p0.i64(ptr %to, ptr %from, i64 1000, i1 false)
  ret void
}

; x86-64: mov dword ptr [rdi], 0x636261
; run: literal(i8[1, 1, 1, 1, 1]) leaves [97, 98, 99, 0, 1]
define void @literal(ptr %to) {
  call void @llvm.memcpy.p0.p0.i64(ptr %to, ptr @text, i64 4, i1 false)
  ret void
}

; What must not become a call is a loop.
; x86-64-not:  call
; aarch64-not: bl
; run: never_calls(i8[1, 2, 3, 4], 3) leaves [9, 9, 9, 4]
; run: never_calls(i8[1, 2], 0) leaves [1, 2]
define void @never_calls(ptr %to, i64 %size) {
  call void @llvm.memset.inline.p0.i64(ptr %to, i8 9, i64 %size, i1 false)
  ret void
}

; x86-64:      cmp ..., 0x636261
; x86-64-not:  call
; aarch64-not: bl
; run: is_text("abc") == true
; run: is_text("abd") == false
define zeroext i1 @is_text(ptr %other) {
  %order = call i32 @bcmp(ptr %other, ptr @text, i64 4)
  %same = icmp eq i32 %order, 0
  ret i1 %same
}
