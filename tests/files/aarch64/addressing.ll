; Every addressing mode is used, and a far offset costs one instruction more.
; only: aarch64

@counter = internal global [4 x i64] [i64 5, i64 6, i64 7, i64 8], align 32
@packed = internal global <{ i8, i32 }> <{ i8 1, i32 77 }>, align 1

; aarch64: ldur w0, [x0, #-4]
define i32 @before(ptr %p) {
  %address = getelementptr i32, ptr %p, i64 -1
  %value = load i32, ptr %address
  ret i32 %value
}

; aarch64: ldrsh x0, [x0, w1, sxtw #1]
; run: signed_index(i16[1, -2, 3], 1) == -2
define i64 @signed_index(ptr %p, i32 %i) {
  %index = sext i32 %i to i64
  %address = getelementptr i16, ptr %p, i64 %index
  %value = load i16, ptr %address
  %wide = sext i16 %value to i64
  ret i64 %wide
}

; aarch64: str wzr, [x0, w1, uxtw #2]
; run: clear([1, 2, 3], 1) leaves [1, 0, 3]
define void @clear(ptr %p, i32 %i) {
  %index = zext i32 %i to i64
  %address = getelementptr i32, ptr %p, i64 %index
  store i32 0, ptr %address
  ret void
}

; aarch64: add x_, x0, #0x12, lsl #12
; aarch64: ldr x0, [x_, #0x340]
define i64 @far(ptr %p) {
  %address = getelementptr i8, ptr %p, i64 74560
  %value = load i64, ptr %address
  ret i64 %value
}

; aarch64: R_AARCH64_LDST64_ABS_LO12_NC ...
; aarch64: R_AARCH64_LDST64_ABS_LO12_NC ...
; aarch64-not: R_AARCH64_ADD_ABS_LO12_NC ...
; run: bump() == 7
define i64 @bump() {
  %old = load i64, ptr getelementptr (i64, ptr @counter, i64 2)
  store i64 0, ptr getelementptr (i64, ptr @counter, i64 1)
  ret i64 %old
}

; The linker cannot scale the low bits of an unaligned address.
; run: unaligned() == 77
define i32 @unaligned() {
  %value = load i32, ptr getelementptr (i8, ptr @packed, i64 1), align 1
  ret i32 %value
}

; run: distant_slots(3, 4) == 7
define i64 @distant_slots(i64 %a, i64 %b) {
  %area = alloca [300000 x i64]
  %middle = getelementptr i8, ptr %area, i64 1200001
  %last = getelementptr i64, ptr %area, i64 299999
  store volatile i64 %a, ptr %middle, align 1
  store volatile i64 %b, ptr %last
  %x = load volatile i64, ptr %middle, align 1
  %y = load volatile i64, ptr %last
  %sum = add i64 %x, %y
  ret i64 %sum
}
