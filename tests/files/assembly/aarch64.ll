; only: aarch64
; run: swapped(0x01020304) == 0x04030201
define i32 @swapped(i32 %x) {
  %swapped = call i32 asm "rev ${0:w}, ${1:w}", "=r,r"(i32 %x)
  ret i32 %swapped
}

; run: high_half(0x8000000000000000, 6) == 3
define i64 @high_half(i64 %a, i64 %b) {
  %high = call i64 asm "umulh $0, $1, $2", "=r,r,r"(i64 %a, i64 %b)
  ret i64 %high
}

; Closing a descriptor that is not open gives -EBADF.
; run: close_bad() == -9
define i64 @close_bad() {
  %result = call i64 asm sideeffect "svc #0", "={x0},{x8},{x0},~{memory}"(i64 57, i64 -1)
  ret i64 %result
}

; aarch64: yield
; aarch64: dmb ishld
; aarch64: isb
; aarch64: mrs x_, cntvct_el0
; aarch64: msr fpcr, x_
define i64 @system(i64 %control) {
  %count = call i64 asm sideeffect "yield; dmb ishld\0A isb // wait\0A mrs $0, CNTVCT_EL0", "=r"()
  call void asm sideeffect "msr fpcr, $0", "r"(i64 %control)
  ret i64 %count
}

; run: is_below(1, 2) == 1
; run: is_below(2, 1) == 0
define i32 @is_below(i64 %a, i64 %b) {
  %below = call i32 asm "cmp $1, $2", "={@cclo},r,r,~{cc}"(i64 %a, i64 %b)
  ret i32 %below
}
