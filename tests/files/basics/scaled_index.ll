; A scaled index folds into the load.
; x86-64:  mov eax, [rdi+rsi*4]
; aarch64: ldr w0, [x0, x1, lsl #2]
; run:     element([7, 8, 9], 2) == 9
define i32 @element(ptr %base, i64 %i) {
  %address = getelementptr i32, ptr %base, i64 %i
  %value = load i32, ptr %address
  ret i32 %value
}
