; Neighbouring accesses merge, and a pointer's step folds into its access.
; only: aarch64

; aarch64: ldp w_, w_, [x0]
; aarch64: stp w_, w_, [x0]
; run: exchange([1, 2]) leaves [2, 1]
define void @exchange(ptr %p) {
  %q = getelementptr i32, ptr %p, i64 1
  %a = load i32, ptr %p
  %b = load i32, ptr %q
  store i32 %a, ptr %q
  store i32 %b, ptr %p
  ret void
}

; A store between two loads may change the second.
; aarch64-not: ldp
; run: aliased([1, 2], 1) == 10
define i32 @aliased(ptr %p, i64 %i) {
  %other = getelementptr i32, ptr %p, i64 %i
  %q = getelementptr i32, ptr %p, i64 1
  %a = load i32, ptr %p
  store i32 9, ptr %other
  %b = load i32, ptr %q
  %sum = add i32 %a, %b
  ret i32 %sum
}

; aarch64-not: stp
define void @device(ptr %p, i32 %a) {
  %q = getelementptr i32, ptr %p, i64 1
  store volatile i32 %a, ptr %p
  store volatile i32 %a, ptr %q
  ret void
}

; aarch64: ldrb w_, [x_], #1
; aarch64: strb w_, [x_], #1
; run: copy_string(i8[9, 9, 9, 9], "ab") leaves i8[97, 98, 0, 9]
define void @copy_string(ptr %to, ptr %from) {
entry:
  br label %loop
loop:
  %d = phi ptr [ %to, %entry ], [ %d.next, %loop ]
  %s = phi ptr [ %from, %entry ], [ %s.next, %loop ]
  %s.next = getelementptr i8, ptr %s, i64 1
  %byte = load i8, ptr %s
  %d.next = getelementptr i8, ptr %d, i64 1
  store i8 %byte, ptr %d
  %done = icmp eq i8 %byte, 0
  br i1 %done, label %exit, label %loop
exit:
  ret void
}

; aarch64: ldr w_, [x_, #4]!
; run: first_set([7, 0, 0, 5]) == 5
define i32 @first_set(ptr %start) {
entry:
  br label %loop
loop:
  %p = phi ptr [ %start, %entry ], [ %next, %loop ]
  %next = getelementptr i32, ptr %p, i64 1
  %value = load i32, ptr %next
  %empty = icmp eq i32 %value, 0
  br i1 %empty, label %loop, label %exit
exit:
  ret i32 %value
}
