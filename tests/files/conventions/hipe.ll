; A HiPE frame beyond the guaranteed words asks for room until it fits.
; only: x86-64
; stdout: 3 rounds, 42

; x86-64-not: cmp
define cc 11 { i64, ptr, i64 } @leaf(i64 %heap, ptr %process, i64 %value) {
  %a = insertvalue { i64, ptr, i64 } poison, i64 %heap, 0
  %b = insertvalue { i64, ptr, i64 } %a, ptr %process, 1
  %c = insertvalue { i64, ptr, i64 } %b, i64 %value, 2
  ret { i64, ptr, i64 } %c
}

; x86-64: lea r14, [rsp-_]
; x86-64: cmp r14, [rbp+8]
; x86-64: jb
; x86-64: jmp
; x86-64: call inc_stack_0
define cc 11 { i64, ptr, i64 } @large(i64 %heap, ptr %process, i64 %value) "frame-pointer"="all" {
  %room = alloca [400 x i8]
  store volatile i64 %value, ptr %room
  %again = load volatile i64, ptr %room
  %result = tail call cc 11 { i64, ptr, i64 } @leaf(i64 %heap, ptr %process, i64 %again)
  ret { i64, ptr, i64 } %result
}

define i64 @enter(ptr %process, i64 %value) {
  %result = call cc 11 { i64, ptr, i64 } @large(i64 0, ptr %process, i64 %value)
  %answer = extractvalue { i64, ptr, i64 } %result, 2
  ret i64 %answer
}

!hipe.literals = !{!0, !1}
!0 = !{!"AMD64_LEAF_WORDS", i32 24}
!1 = !{!"P_NSP_LIMIT", i32 8}
