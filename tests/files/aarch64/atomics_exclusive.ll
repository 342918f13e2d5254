; Without LSE, an atomic update is a loop of exclusive accesses.
; only: aarch64

; aarch64: ldaxrb
; aarch64: stlxrb
; run: update_xchg(i8[5, 1], -3) == 5 leaves i8[-3, 1]
define i8 @update_xchg(ptr %p, i8 %x) {
  %old = atomicrmw xchg ptr %p, i8 %x seq_cst
  ret i8 %old
}

; run: update_add(i16[5, 1], -3) == 5 leaves i16[2, 1]
define i16 @update_add(ptr %p, i16 %x) {
  %old = atomicrmw add ptr %p, i16 %x monotonic
  ret i16 %old
}

; run: update_sub(i32[5, 1], -3) == 5 leaves i32[8, 1]
define i32 @update_sub(ptr %p, i32 %x) {
  %old = atomicrmw sub ptr %p, i32 %x acquire
  ret i32 %old
}

; run: update_and(i64[6, 1], -3) == 6 leaves i64[4, 1]
define i64 @update_and(ptr %p, i64 %x) {
  %old = atomicrmw and ptr %p, i64 %x release
  ret i64 %old
}

; run: update_nand(i8[6, 1], -3) == 6 leaves i8[-5, 1]
define i8 @update_nand(ptr %p, i8 %x) {
  %old = atomicrmw nand ptr %p, i8 %x seq_cst
  ret i8 %old
}

; run: update_or(i16[6, 1], -3) == 6 leaves i16[-1, 1]
define i16 @update_or(ptr %p, i16 %x) {
  %old = atomicrmw or ptr %p, i16 %x monotonic
  ret i16 %old
}

; run: update_xor(i32[6, 1], -3) == 6 leaves i32[-5, 1]
define i32 @update_xor(ptr %p, i32 %x) {
  %old = atomicrmw xor ptr %p, i32 %x acquire
  ret i32 %old
}

; run: update_max(i8[-5, 1], 3) == -5 leaves i8[3, 1]
define i8 @update_max(ptr %p, i8 %x) {
  %old = atomicrmw max ptr %p, i8 %x release
  ret i8 %old
}

; run: update_min(i16[-5, 1], 3) == -5 leaves i16[-5, 1]
define i16 @update_min(ptr %p, i16 %x) {
  %old = atomicrmw min ptr %p, i16 %x seq_cst
  ret i16 %old
}

; run: update_umax(i16[-5, 1], 3) == -5 leaves i16[-5, 1]
define i16 @update_umax(ptr %p, i16 %x) {
  %old = atomicrmw umax ptr %p, i16 %x monotonic
  ret i16 %old
}

; run: update_umin(i64[-5, 1], 3) == -5 leaves i64[3, 1]
define i64 @update_umin(ptr %p, i64 %x) {
  %old = atomicrmw umin ptr %p, i64 %x acquire
  ret i64 %old
}

; run: swap_byte(i8[-1, 1], -1, 4) == true leaves i8[4, 1]
; run: swap_byte(i8[3, 1], -1, 4) == false leaves i8[3, 1]
define i1 @swap_byte(ptr %p, i8 %expected, i8 %new) {
  %pair = cmpxchg ptr %p, i8 %expected, i8 %new acq_rel acquire
  %swapped = extractvalue { i8, i1 } %pair, 1
  ret i1 %swapped
}

; run: swap_pair(i64[1, 0], 1, -2) == true leaves i64[-2, -1]
; run: swap_pair(i64[1, 1], 1, -2) == false leaves i64[1, 1]
define i1 @swap_pair(ptr %p, i128 %expected, i128 %new) {
  %pair = cmpxchg ptr %p, i128 %expected, i128 %new seq_cst seq_cst
  %swapped = extractvalue { i128, i1 } %pair, 1
  ret i1 %swapped
}
