; An array of two, even of no size and inside an array of one, sends its struct to the stack.
; x86-64-not: mov rax, rbx
; aarch64-not: mov x0, x1
define cc 900 i64 @next({ [1 x [2 x {}]], i64 } %whole, i64 %after) "nosplit" {
  ret i64 %after
}
