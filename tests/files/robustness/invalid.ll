; Invalid IR that once got past the checks.
declare void @g(ptr, ptr)
define void @f(ptr %p) {
  call void @g(ptr nest null, ptr nest %p) ; error: only one parameter may be
  ret void
}

; ---
define void @f(ptr sret(i64) %p, ptr sret(i64) %q) { ; error: only one parameter may be
  ret void
}

; ---
define i32 @f(i32 %a, i32 %b) {
  %r = call i32 asm "", "=r,0,0"(i32 %a, i32 %b) ; error: need the same register
  ret i32 %r
}

; ---
define void @f(double %p) {
  call void asm sideeffect "nop", "*m"(double elementtype(i32) %p) ; error: `*m` needs a pointer
  ret void
}
