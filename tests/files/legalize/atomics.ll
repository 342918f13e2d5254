; link: -latomic
; An atomic that may straddle a cache line is libatomic's job.
; x86-64:  call __atomic_compare_exchange
; aarch64: bl __atomic_compare_exchange
; run:     unaligned([0, 5, 0], 2) == 7
define i64 @unaligned(ptr %words, i64 %addend) {
  %address = getelementptr i8, ptr %words, i64 4
  %old = atomicrmw add ptr %address, i64 %addend seq_cst, align 4
  %new = load atomic i64, ptr %address acquire, align 4
  ret i64 %new
}

; aarch64: bl|b __aarch64_ldclr4_acq
; run:     outlined([7], 5) == 7 leaves [5]
define i32 @outlined(ptr %address, i32 %mask) "target-features"="+outline-atomics" {
  %old = atomicrmw and ptr %address, i32 %mask acquire
  ret i32 %old
}

; run: maximum([1.5], 2.5) == 1.5 leaves [2.5]
define double @maximum(ptr %address, double %value) {
  %old = atomicrmw fmax ptr %address, double %value monotonic
  ret double %old
}
