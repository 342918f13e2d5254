; What the flags of a kernel rule out is refused, and its stack guard may lie beyond a system register.
; only: aarch64
define void @call(ptr %callee) "target-features"="+reserve-x1" {
  call void %callee(i64 0, i64 1) ; error: needs x1, which the target features reserve
  ret void
}

; ---
; only: x86-64
define void @add(ptr %place) "target-features"="-sse,-sse2" {
  %value = load volatile double, ptr %place ; error: needs a float or vector register
  ret void
}

; ---
; only: aarch64
define i64 @read() {
  %value = call i64 @llvm.read_register.i64(metadata !0) ; error: a register that the target features reserve
  ret i64 %value
}

declare i64 @llvm.read_register.i64(metadata)
!0 = !{!"x20"}

; ---
; only: aarch64
; flags: --code-model medium
define void @nothing() { ; error: no `medium` code model
  ret void
}

; ---
; only: aarch64
; aarch64: mrs x_, sp_el0
; aarch64: add x_, x_, 1400
define void @guarded() sspreq {
  ret void
}

!llvm.module.flags = !{!0, !1, !2}
!0 = !{i32 1, !"stack-protector-guard", !"sysreg"}
!1 = !{i32 1, !"stack-protector-guard-reg", !"sp_el0"}
!2 = !{i32 1, !"stack-protector-guard-offset", i32 1400}

; ---
; only: x86-64
; flags: --code-model kernel --relocation-model static
; x86-64: mov _, gs:0x28
define void @guarded() sspreq {
  ret void
}
