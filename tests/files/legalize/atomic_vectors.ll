; Atomic accesses of vectors, and a 16-byte load that writes nothing where the processor has one.

; run: exchanged([1, 2], 0x400000003) == 0x200000001
define i64 @exchanged(ptr %p, i64 %bits) {
  %old = load atomic <2 x i32>, ptr %p acquire, align 8
  %new = bitcast i64 %bits to <2 x i32>
  store atomic <2 x i32> %new, ptr %p seq_cst, align 8
  %result = bitcast <2 x i32> %old to i64
  ret i64 %result
}

; run: added() == 5.0
define float @added() {
  %p = alloca <2 x float>
  store <2 x float> <float 1.0, float 2.0>, ptr %p
  %old = atomicrmw fadd ptr %p, <2 x float> <float 1.0, float 3.0> seq_cst, align 8
  %lanes = load atomic <2 x float>, ptr %p monotonic, align 8
  %second = extractelement <2 x float> %lanes, i32 1
  ret float %second
}

; ---
; only: x86-64
; flags: --cpu sandybridge
@answer = constant <2 x i64> <i64 1, i64 42>, align 16

; x86-64-not: cmpxchg16b
; run: high() == 42
define i64 @high() {
  %both = load atomic volatile i128, ptr @answer seq_cst, align 16
  %shifted = lshr i128 %both, 64
  %high = trunc i128 %shifted to i64
  ret i64 %high
}

; ---
; only: aarch64
; flags: --features +v8.4a
@answer = constant <2 x i64> <i64 1, i64 42>, align 16

; aarch64: ldar
; aarch64: ldp
; aarch64: dmb ishld
; run: high() == 42
define i64 @high() {
  %both = load atomic volatile i128, ptr @answer seq_cst, align 16
  %shifted = lshr i128 %both, 64
  %high = trunc i128 %shifted to i64
  ret i64 %high
}
