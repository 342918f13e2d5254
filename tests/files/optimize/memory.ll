; flags: -O2

; run: distinct([1], [2]) == 5
; x86-64:  mov eax, 0x5
; aarch64: mov w0, #0x5
define i64 @distinct(ptr noalias %one, ptr %other) {
  store i64 5, ptr %one
  store i64 6, ptr %other
  %value = load i64, ptr %one
  ret i64 %value
}

define i64 @may_be_one(ptr %one, ptr %other) noinline {
  store i64 5, ptr %one
  store i64 6, ptr %other
  %value = load i64, ptr %one
  ret i64 %value
}

; run: same([1]) == 6
define i64 @same(ptr %one) {
  %value = call i64 @may_be_one(ptr %one, ptr %one)
  ret i64 %value
}

@hidden = global ptr null

define void @write_hidden() noinline {
  %pointer = load ptr, ptr @hidden
  store i32 9, ptr %pointer
  ret void
}

; A call may write a slot whose address has escaped.
; run: escaped() == 9
define i32 @escaped() {
  %slot = alloca i32
  store ptr %slot, ptr @hidden
  store i32 1, ptr %slot
  call void @write_hidden()
  %value = load i32, ptr %slot
  ret i32 %value
}

; x86-64:  mov DWORD PTR [rdi], 0x1
; x86-64:  mov DWORD PTR [rdi], 0x2
; aarch64: str w8, [x0]
; aarch64: str w8, [x0]
define void @device(ptr %register) {
  store volatile i32 1, ptr %register
  store volatile i32 2, ptr %register
  ret void
}

; ---
; A caller sees what was stored before a callee left by `longjmp`, even through a `noalias` pointer.
; flags: -O2
@buffer = global [64 x i64] zeroinitializer, align 16
@cell = global i32 0

declare i32 @_setjmp(ptr) returns_twice
declare void @longjmp(ptr, i32) noreturn

define void @leave_at(i32 %count) noinline {
  %leaves = icmp eq i32 %count, 3
  br i1 %leaves, label %leave, label %stay
leave:
  call void @longjmp(ptr @buffer, i32 1)
  unreachable
stay:
  ret void
}

define void @count(ptr noalias %cell) noinline {
entry:
  br label %loop
loop:
  %count = phi i32 [0, %entry], [%next, %loop]
  store i32 %count, ptr %cell
  call void @leave_at(i32 %count)
  store i32 -1, ptr %cell
  %next = add i32 %count, 1
  %goes_on = icmp ult i32 %next, 100
  br i1 %goes_on, label %loop, label %done
done:
  ret void
}

; run: interrupted() == 3
define i32 @interrupted() {
  %again = call i32 @_setjmp(ptr @buffer)
  %is_first = icmp eq i32 %again, 0
  br i1 %is_first, label %first, label %second
first:
  call void @count(ptr @cell)
  br label %second
second:
  %value = load volatile i32, ptr @cell
  ret i32 %value
}

; ---
; A load that stands for another promises no more than that did.
; flags: -O2
; run: unpromised([2]) == 2
define i64 @unpromised(ptr %address) {
  %unused = load i64, ptr %address, !range !{i64 0, i64 2}
  %value = load i64, ptr %address
  %bit = and i64 %value, 2
  ret i64 %bit
}

; ---
; A float that is written over an integer is seen, whatever the tags say.
; flags: -O2
define i32 @pun(ptr %integer, ptr %float) noinline {
  store i32 1, ptr %integer, !tbaa !4
  store float 2.0, ptr %float, !tbaa !5
  %bits = load i32, ptr %integer, !tbaa !4
  ret i32 %bits
}

; run: punned([0]) == 1073741824
define i32 @punned(ptr %address) {
  %bits = call i32 @pun(ptr %address, ptr %address)
  ret i32 %bits
}

!0 = !{!"Simple C/C++ TBAA"}
!1 = !{!"omnipotent char", !0, i64 0}
!2 = !{!"int", !1, i64 0}
!3 = !{!"float", !1, i64 0}
!4 = !{!2, !2, i64 0}
!5 = !{!3, !3, i64 0}
