; A name that nothing defines is refused where it is used.
define i32 @value() {
  ret i32 %missing ; error: missing
}
; ---
define void @callee() {
  ; error: absent
  call void @absent()
  ret void
}
