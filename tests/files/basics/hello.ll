; A whole program calls the C library and a function compiled by gcc.
; stdout: hello, 42
; readelf: FUNC GLOBAL DEFAULT ... main
; readelf: .note.GNU-stack

@format = private unnamed_addr constant [11 x i8] c"hello, %d\0A\00"

declare i32 @printf(ptr, ...)
declare i32 @twice(i32)

; x86-64:  call twice
; x86-64:  R_X86_64_PLT32 twice
; x86-64:  call printf
; aarch64: bl twice
; aarch64: R_AARCH64_CALL26 twice
; aarch64: bl printf
define i32 @main() {
  %answer = call i32 @twice(i32 21)
  call i32 (ptr, ...) @printf(ptr @format, i32 %answer)
  ret i32 0
}
