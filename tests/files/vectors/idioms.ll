; x86-64:      pavgb
; x86-64-not:  punpcklbw
; aarch64:     urhadd
; aarch64-not: uxtl
; run:         average(i8[1, 255, 0, 0], i8[2, 255, 0, 9]) leaves i8[2, 255, 0, 5]
define void @average(ptr %a, ptr %b) {
  %x = load <4 x i8>, ptr %a
  %y = load <4 x i8>, ptr %b
  %wide_x = zext <4 x i8> %x to <4 x i16>
  %wide_y = zext <4 x i8> %y to <4 x i16>
  %raised = add <4 x i16> %wide_x, splat (i16 1)
  %sum = add <4 x i16> %raised, %wide_y
  %half = lshr <4 x i16> %sum, splat (i16 1)
  %result = trunc <4 x i16> %half to <4 x i8>
  store <4 x i8> %result, ptr %a
  ret void
}

; x86-64:     packuswb
; x86-64-not: pminsw
; aarch64:    sqxtun
; run:        clamp(i16[-5, 7, 300, 255]) == 0xffff0700
define i32 @clamp(ptr %a) {
  %x = load <4 x i16>, ptr %a
  %below = call <4 x i16> @llvm.smin.v4i16(<4 x i16> %x, <4 x i16> splat (i16 255))
  %within = call <4 x i16> @llvm.smax.v4i16(<4 x i16> %below, <4 x i16> zeroinitializer)
  %bytes = trunc <4 x i16> %within to <4 x i8>
  %result = bitcast <4 x i8> %bytes to i32
  ret i32 %result
}

; x86-64:      pmuludq
; x86-64-not:  movd
; aarch64:     umull2
; run:         sevenths([6, 7, -1, 700]) leaves [0, 1, 613566756, 100]
define void @sevenths(ptr %a) {
  %x = load <4 x i32>, ptr %a
  %quotients = udiv <4 x i32> %x, splat (i32 7)
  store <4 x i32> %quotients, ptr %a
  ret void
}
