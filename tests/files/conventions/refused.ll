; An unknown number.
define cc 777 void @f() { ; error: `cc 777` is not supported on this target
  ret void
}
; ---
; A convention that the target lacks.
; only: aarch64
define void @f(ptr %g) {
  call coldcc void %g() ; error: `coldcc` is not supported on this target
  ret void
}
; ---
; only: x86-64
define aarch64_vector_pcs void @f() { ; error: `aarch64_vector_pcs` is not supported on this target
  ret void
}
; ---
define tailcc void @f(i32 %a, ...) { ; error: `tailcc` cannot be variadic
  ret void
}
; ---
define void @f(ptr %g) {
  call cc 900 void (i32, ...) %g(i32 1, i32 2) ; error: `cc 900` cannot be variadic
  ret void
}
; ---
; only: aarch64
define cfguard_checkcc void @f(ptr %a, ptr %b) { ; error: has no registers for these arguments
  ret void
}
; ---
define ghccc void @f(i8 zeroext %a) { ; error: are not supported under `ghccc`
  ret void
}
; ---
; rbp holds an argument.
; only: x86-64
define ghccc void @f(i64 %a, i64 %b) { ; error: frame needs rbp
  %room = alloca i8, i64 %b
  store volatile i8 0, ptr %room
  ret void
}
; ---
; A guaranteed tail call is never made as a plain one.
; only: x86-64
define ghccc void @f(ptr %g) {
  tail call ghccc void %g([13 x i64] zeroinitializer) ; error: it has more stack arguments than its caller
  ret void
}
; ---
; only: x86-64
define win64cc void @f(ptr %g, <4 x i32> %a) {
  musttail call win64cc void %g(ptr %g, <4 x i32> zeroinitializer) ; error: it passes the address of a copy
  ret void
}
; ---
; only: x86-64
define preserve_mostcc void @f(i64 %a) {
  musttail call preserve_mostcc void @f(i64 1) ; error: in a register that its caller must preserve
  ret void
}
; ---
; only: x86-64
define cc 11 void @f() { ; error: needs `AMD64_LEAF_WORDS` in `!hipe.literals`
  ret void
}
; ---
; only: aarch64
define void @f() "split-stack" { ; error: `"split-stack"` is not supported on this target
  ret void
}
; ---
; only: x86-64
define void @f(...) "split-stack" { ; error: is not supported in a variadic function
  ret void
}
; ---
define cc 900 void @f({ i64, i128 } %a) { ; error: Go has no type like `i128`
  ret void
}
; ---
define cc 901 <4 x i32> @f() { ; error: Go has no type like `<4 x i32>`
  ret <4 x i32> zeroinitializer
}
; ---
define cc 900 void @f(ptr byval(i64) %a) { ; error: take no parameter attribute but `nest`
  ret void
}
; ---
define cc 900 void @f(i64 %a) {
  %room = alloca i8, i64 %a ; error: a Go function cannot have an `alloca` of variable size
  store volatile i8 0, ptr %room
  ret void
}
; ---
define cc 900 void @f(ptr %g) { ; error: an `alloca` with pointers can be aligned to at most
  %room = alloca ptr, align 32
  call cc 900 void %g(ptr %room)
  ret void
}
; ---
define cc 900 void @f(ptr %g) {
  call tailcc void %g() ; error: can call only Go's conventions and C's
  ret void
}
; ---
; only: x86-64
define cc 900 void @f() {
  call void asm sideeffect "", "~{r14}"() ; error: changes r14, which holds the goroutine
  ret void
}
; ---
define void @f(i128 %a) {
  call void (i64, i32, ...) @llvm.experimental.stackmap(i64 1, i32 0, i128 %a) ; error: cannot record a value of type `i128`
  ret void
}
; ---
define void @f() {
  call void (i64, i32, ptr, i32, ...) @llvm.experimental.patchpoint.void(i64 1, i32 4, ptr @f, i32 0) ; error: needs at least
  ret void
}
; ---
; This is undefined, and llc says nothing.
declare fastcc void @g()
define void @f() {
  call void @g() ; warning: this call uses `ccc`, but `@g` has `fastcc`
  ret void
}
; ---
define tailcc void @g([9 x i64] %words) {
  ret void
}
define void @f() {
  call tailcc void @g([20 x i64] zeroinitializer) ; warning: passes other types than `@g` takes and pops
  ret void
}
