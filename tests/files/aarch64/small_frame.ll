; The first save makes room for a small frame's slots too.
; only: aarch64

define void @fill(ptr %p) noinline {
  store i64 7, ptr %p
  ret void
}

; aarch64: str x30, [sp, #-16]!
; aarch64-not: sub sp, ...
; run: local() == 7
define i64 @local() {
  %slot = alloca i64
  call void @fill(ptr %slot)
  %value = load i64, ptr %slot
  ret i64 %value
}
