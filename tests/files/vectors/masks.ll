; The probe of Rust's hash map.
; x86-64:     pcmpeqb
; x86-64:     pmovmskb eax, xmm_
; x86-64-not: psllw
; aarch64:    dup ..., w1
; aarch64:    cmeq
; run:        probe(i8[7, 0, 0, 7, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 7, 0], 7) == 0x4009
define i16 @probe(ptr %control, i8 %tag) {
  %group = load <16 x i8>, ptr %control, align 1
  %first = insertelement <16 x i8> poison, i8 %tag, i64 0
  %tags = shufflevector <16 x i8> %first, <16 x i8> poison, <16 x i32> zeroinitializer
  %matches = icmp eq <16 x i8> %group, %tags
  %bits = bitcast <16 x i1> %matches to i16
  ret i16 %bits
}

; A mask keeps the width of its comparison, and an inverted one is absorbed by its user.
; x86-64-not:  packssdw
; x86-64-not:  pxor
; aarch64-not: uzp1
; aarch64-not: mvn
; run:         keep_different([1, 2, 3, 4, 5, 6, 7, 8], [1, 0, 3, 0, 0, 6, 0, 8]) leaves [0, 2, 0, 4, 5, 0, 7, 0]
define void @keep_different(ptr %a, ptr %b) {
  %x = load <8 x i32>, ptr %a
  %y = load <8 x i32>, ptr %b
  %differs = icmp ne <8 x i32> %x, %y
  %kept = select <8 x i1> %differs, <8 x i32> %x, <8 x i32> zeroinitializer
  store <8 x i32> %kept, ptr %a
  ret void
}
