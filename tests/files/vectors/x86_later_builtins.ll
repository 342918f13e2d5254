; Builtins that not every test machine has: the first is only listed, and the second needs no more than SSE2.
; only: x86-64

; x86-64: movaps xmm0, xmm2
; x86-64: sha256rnds2
define <4 x i32> @rounds(<4 x i32> %first, <4 x i32> %second, <4 x i32> %words) {
  %result = call <4 x i32> @llvm.x86.sha256rnds2(<4 x i32> %first, <4 x i32> %second, <4 x i32> %words)
  ret <4 x i32> %result
}

; With these inputs, each function gives back its own truth table.
; run: tables(0xf0, 0xcc, 0xaa) == 0x96e8ca01
define i32 @tables(i32 %a, i32 %b, i32 %c) {
  %x = insertelement <16 x i32> zeroinitializer, i32 %a, i32 13
  %y = insertelement <16 x i32> zeroinitializer, i32 %b, i32 13
  %z = insertelement <16 x i32> zeroinitializer, i32 %c, i32 13
  %parity = call <16 x i32> @llvm.x86.avx512.pternlog.d.512(<16 x i32> %x, <16 x i32> %y, <16 x i32> %z, i32 150)
  %majority = call <16 x i32> @llvm.x86.avx512.pternlog.d.512(<16 x i32> %x, <16 x i32> %y, <16 x i32> %z, i32 232)
  %choice = call <16 x i32> @llvm.x86.avx512.pternlog.d.512(<16 x i32> %x, <16 x i32> %y, <16 x i32> %z, i32 202)
  %none = call <16 x i32> @llvm.x86.avx512.pternlog.d.512(<16 x i32> %x, <16 x i32> %y, <16 x i32> %z, i32 1)
  %low = shufflevector <16 x i32> %none, <16 x i32> %choice, <2 x i32> <i32 13, i32 29>
  %high = shufflevector <16 x i32> %majority, <16 x i32> %parity, <2 x i32> <i32 13, i32 29>
  %all = shufflevector <2 x i32> %low, <2 x i32> %high, <4 x i32> <i32 0, i32 1, i32 2, i32 3>
  %bytes = trunc <4 x i32> %all to <4 x i8>
  %result = bitcast <4 x i8> %bytes to i32
  ret i32 %result
}
