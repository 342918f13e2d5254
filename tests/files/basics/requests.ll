; Attributes that ask for a message, and those that are refused even on a declaration.

declare void @never() "dontcall-error"="do not"
define void @calls() {
  call void @never() ; error: do not
  ret void
}

; ---
declare void @never() "dontcall-error"="do not"
declare void @rather_not() "dontcall-warn"="think again"
define void @calls() {
  br i1 false, label %dead, label %live
dead:
  call void @never()
  ret void
live:
  call void @rather_not() ; warning: think again
  ret void
}

; ---
declare void @fill(ptr)
; warning: exceeds limit (100)
define void @roomy() "warn-stack-size"="100" {
  %room = alloca [200 x i8]
  call void @fill(ptr %room)
  ret void
}

; ---
declare void @loses_all() "no_callee_saved_registers"
define void @calls() {
  call void @loses_all() ; error: no_callee_saved_registers
  ret void
}

; ---
; error: count_pages
define void @probed() "probe-stack"="count_pages" {
  ret void
}

; ---
; error: `pentium9` is not a known processor
define void @future() "target-cpu"="pentium9" {
  ret void
}

; ---
; flags: --trap-function other
declare void @exit(i32)
define void @leave(i8 zeroext %code) {
  %wide = zext i8 %code to i32
  %status = sub i32 %wide, 7
  call void @exit(i32 %status)
  unreachable
}
define i32 @main() {
  call void @llvm.ubsantrap(i8 7) "trap-func-name"="leave"
  unreachable
}
