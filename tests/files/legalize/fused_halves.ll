; `fma` of 16-bit floats rounds once. Each product is a tie, which an addend too small for `float` or `double` breaks.
; link: -lm

; run: half(0x4200, 0x6156, 0x0001) == 0x6801
; run: half(0x4200, 0x6156, 0x0000) == 0x6800
define i32 @half(i16 %a, i16 %b, i16 %c) {
  %x = bitcast i16 %a to half
  %y = bitcast i16 %b to half
  %z = bitcast i16 %c to half
  %r = call half @llvm.fma.f16(half %x, half %y, half %z)
  %bits = bitcast half %r to i16
  %wide = zext i16 %bits to i32
  ret i32 %wide
}

; 7 * 37 lies between 258 and 260, and 9 * 29 between 260 and 262.
; run: brain(0x40e0, 0x4214, 0x8080) == 0x4381
; run: brain(0x40e0, 0x4214, 0x0000) == 0x4382
; run: brain(0x4110, 0x41e8, 0x0080) == 0x4383
; run: brain(0xc110, 0x41e8, 0x8080) == 0xc383
; run: brain(0x7f80, 0x41e8, 0x0080) == 0x7f80
define i32 @brain(i16 %a, i16 %b, i16 %c) {
  %x = bitcast i16 %a to bfloat
  %y = bitcast i16 %b to bfloat
  %z = bitcast i16 %c to bfloat
  %r = call bfloat @llvm.fma.bf16(bfloat %x, bfloat %y, bfloat %z)
  %bits = bitcast bfloat %r to i16
  %wide = zext i16 %bits to i32
  ret i32 %wide
}
