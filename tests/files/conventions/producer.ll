; The ABI follows the LLVM that wrote the module.
; flags: --abi producer

; aarch64: mov x0, x15
define ptr @chain(ptr nest %chain) {
  ret ptr %chain
}

; x86-64: mov rax, r9
define i64 @last(i64, i64, i64, i64, i64, i128, i64 %after) {
  ret i64 %after
}

!llvm.ident = !{!0}
!0 = !{!"rustc version 1.91.0"}

; ---
; flags: --abi producer
; aarch64: mov x0, x15
define ptr @chain(ptr nest %chain, ptr captures(none) %other) {
  ret ptr %chain
}

; ---
; flags: --abi producer
; aarch64: mov x0, x18
define ptr @chain(ptr nest %chain) {
  ret ptr %chain
}
