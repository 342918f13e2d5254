; Neighbouring narrow accesses become one, unless something may see the difference.

; x86-64: bswap
; aarch64: rev
; run: big_endian(i8[1, 2, 3, 4]) == 0x01020304
define i32 @big_endian(ptr %p) {
  %a0 = getelementptr i8, ptr %p, i64 0
  %b0 = load i8, ptr %a0
  %w0 = zext i8 %b0 to i32
  %s0 = shl i32 %w0, 24
  %a1 = getelementptr i8, ptr %p, i64 1
  %b1 = load i8, ptr %a1
  %w1 = zext i8 %b1 to i32
  %s1 = shl i32 %w1, 16
  %o1 = or i32 %s0, %s1
  %a2 = getelementptr i8, ptr %p, i64 2
  %b2 = load i8, ptr %a2
  %w2 = zext i8 %b2 to i32
  %s2 = shl i32 %w2, 8
  %o2 = or i32 %o1, %s2
  %a3 = getelementptr i8, ptr %p, i64 3
  %b3 = load i8, ptr %a3
  %w3 = zext i8 %b3 to i32
  %s3 = shl i32 %w3, 0
  %o3 = or i32 %o2, %s3
  ret i32 %o3
}

; aarch64-not: ldrb
; run: shifted(i8[1, 2, 3, 4]) == 0x0403020100
define i64 @shifted(ptr %p) {
  %a0 = getelementptr i8, ptr %p, i64 0
  %b0 = load i8, ptr %a0
  %w0 = zext i8 %b0 to i64
  %s0 = shl i64 %w0, 8
  %a1 = getelementptr i8, ptr %p, i64 1
  %b1 = load i8, ptr %a1
  %w1 = zext i8 %b1 to i64
  %s1 = shl i64 %w1, 16
  %o1 = or i64 %s0, %s1
  %a2 = getelementptr i8, ptr %p, i64 2
  %b2 = load i8, ptr %a2
  %w2 = zext i8 %b2 to i64
  %s2 = shl i64 %w2, 24
  %o2 = or i64 %o1, %s2
  %a3 = getelementptr i8, ptr %p, i64 3
  %b3 = load i8, ptr %a3
  %w3 = zext i8 %b3 to i64
  %s3 = shl i64 %w3, 32
  %o3 = or i64 %o2, %s3
  ret i64 %o3
}

; run: shuffled(i8[1, 2, 3, 4]) == 0x03040201
define i32 @shuffled(ptr %p) {
  %a0 = getelementptr i8, ptr %p, i64 0
  %b0 = load i8, ptr %a0
  %w0 = zext i8 %b0 to i32
  %s0 = shl i32 %w0, 0
  %a1 = getelementptr i8, ptr %p, i64 1
  %b1 = load i8, ptr %a1
  %w1 = zext i8 %b1 to i32
  %s1 = shl i32 %w1, 8
  %o1 = or i32 %s0, %s1
  %a2 = getelementptr i8, ptr %p, i64 2
  %b2 = load i8, ptr %a2
  %w2 = zext i8 %b2 to i32
  %s2 = shl i32 %w2, 24
  %o2 = or i32 %o1, %s2
  %a3 = getelementptr i8, ptr %p, i64 3
  %b3 = load i8, ptr %a3
  %w3 = zext i8 %b3 to i32
  %s3 = shl i32 %w3, 16
  %o3 = or i32 %o2, %s3
  ret i32 %o3
}

; run: overwritten(i8[1, 2, 3, 4]) == 0x04030201
define i32 @overwritten(ptr %p) {
  %a0 = getelementptr i8, ptr %p, i64 0
  %b0 = load i8, ptr %a0
  %w0 = zext i8 %b0 to i32
  %s0 = shl i32 %w0, 0
  %a1 = getelementptr i8, ptr %p, i64 1
  %b1 = load i8, ptr %a1
  %w1 = zext i8 %b1 to i32
  %s1 = shl i32 %w1, 8
  %o1 = or i32 %s0, %s1
  store i8 9, ptr %p
  %a2 = getelementptr i8, ptr %p, i64 2
  %b2 = load i8, ptr %a2
  %w2 = zext i8 %b2 to i32
  %s2 = shl i32 %w2, 16
  %o2 = or i32 %o1, %s2
  %a3 = getelementptr i8, ptr %p, i64 3
  %b3 = load i8, ptr %a3
  %w3 = zext i8 %b3 to i32
  %s3 = shl i32 %w3, 24
  %o3 = or i32 %o2, %s3
  ret i32 %o3
}

; x86-64: bswap
; aarch64: rev
; run: put_big_endian(i8[0, 0, 0, 0, 7], 0x010203040506) leaves i8[2, 3, 4, 5, 7]
define void @put_big_endian(ptr %p, i64 %x) {
  %a0 = getelementptr i8, ptr %p, i64 0
  %s0 = lshr i64 %x, 32
  %b0 = trunc i64 %s0 to i8
  store i8 %b0, ptr %a0
  %a1 = getelementptr i8, ptr %p, i64 1
  %s1 = lshr i64 %x, 24
  %b1 = trunc i64 %s1 to i8
  store i8 %b1, ptr %a1
  %a2 = getelementptr i8, ptr %p, i64 2
  %s2 = lshr i64 %x, 16
  %b2 = trunc i64 %s2 to i8
  store i8 %b2, ptr %a2
  %a3 = getelementptr i8, ptr %p, i64 3
  %s3 = lshr i64 %x, 8
  %b3 = trunc i64 %s3 to i8
  store i8 %b3, ptr %a3
  ret void
}

; aarch64-not: strb
; run: put_little_endian(i8[0, 0, 7], 0x010203) leaves i8[2, 1, 7]
define void @put_little_endian(ptr %p, i64 %x) {
  %a0 = getelementptr i8, ptr %p, i64 0
  %s0 = lshr i64 %x, 8
  %b0 = trunc i64 %s0 to i8
  store i8 %b0, ptr %a0
  %a1 = getelementptr i8, ptr %p, i64 1
  %s1 = lshr i64 %x, 16
  %b1 = trunc i64 %s1 to i8
  store i8 %b1, ptr %a1
  ret void
}

; x86-64: mov dword ptr [rdi], 0x30201
; aarch64: str w_, [x0]
; run: constants(i8[9, 9, 9, 9, 9]) leaves i8[1, 2, 3, 0, 9]
define void @constants(ptr %p) {
  %second = getelementptr i8, ptr %p, i64 1
  %third = getelementptr i8, ptr %p, i64 2
  store i16 3, ptr %third
  store i8 1, ptr %p
  store i8 2, ptr %second
  ret void
}

; run: observed(i8[9, 9], 0) == 1
define i8 @observed(ptr %p, i64 %i) {
  %second = getelementptr i8, ptr %p, i64 1
  %other = getelementptr i8, ptr %p, i64 %i
  store i8 1, ptr %p
  %seen = load i8, ptr %other
  store i8 2, ptr %second
  ret i8 %seen
}
