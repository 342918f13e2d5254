; A thunk for a variadic method adjusts `this` and passes on every register, even those that its own call destroys.
; stdout: entered
; stdout: 1 2 3 4 5 6 7 8 9 0.5 1.5 2.5 3.5 4.5 5.5 6.5 7.5 8.5
; stdout: entered
; stdout: 7 2.5
; stdout: 10 20 30

declare void @enter()
declare void @print(ptr, ...)
declare void @make(ptr sret([3 x i64]), ptr, ...)

; x86-64:  jmp print
; aarch64: b print
define void @print_thunk(ptr %this, ...) {
  call void @enter()
  %adjusted = getelementptr i8, ptr %this, i64 4
  musttail call void (ptr, ...) @print(ptr %adjusted, ...)
  ret void
}

@method = global ptr @make

define void @make_thunk(ptr sret([3 x i64]) %result, ptr %this, ...) {
  call void @enter()
  %method = load volatile ptr, ptr @method
  musttail call void (ptr, ptr, ...) %method(ptr sret([3 x i64]) %result, ptr %this, ...)
  ret void
}
