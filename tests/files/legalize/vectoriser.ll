; The intrinsics that the vectoriser makes. Each result is eight bytes, read as a number.
/* A block comment may hold } and " and ; and
   define void @nothing() { */

; run: extracted(0x0807060504030201) == 0x0807060506050201
define i64 @extracted(i64 %bits) { /* } */
  %v = bitcast i64 %bits to <8 x i8> ; /* opens nothing
  %part = call <2 x i8> @llvm.vector.extract.v2i8.v8i8(<8 x i8> %v, /* ) */ i64 4)
  %whole = call <8 x i8> @llvm.vector.insert.v8i8.v2i8(<8 x i8> %v, <2 x i8> %part, i64 2)
  %r = bitcast <8 x i8> %whole to i64
  ret i64 %r
}

; run: shuffled(0x0807060504030201) == 0x0807040306050201
define i64 @shuffled(i64 %bits) {
  %v = bitcast i64 %bits to <8 x i8>
  %pair = call { <4 x i8>, <4 x i8> } @llvm.vector.deinterleave2.v8i8(<8 x i8> %v)
  %even = extractvalue { <4 x i8>, <4 x i8> } %pair, 0
  %odd = extractvalue { <4 x i8>, <4 x i8> } %pair, 1
  %a = call <2 x i8> @llvm.vector.extract.v2i8.v4i8(<4 x i8> %even, i64 0)
  %b = call <2 x i8> @llvm.vector.extract.v2i8.v4i8(<4 x i8> %odd, i64 0)
  %c = call <2 x i8> @llvm.vector.extract.v2i8.v4i8(<4 x i8> %even, i64 2)
  %d = call <2 x i8> @llvm.vector.extract.v2i8.v4i8(<4 x i8> %odd, i64 2)
  %whole = call <8 x i8> @llvm.vector.interleave4.v8i8(<2 x i8> %a, <2 x i8> %b, <2 x i8> %c, <2 x i8> %d)
  %r = bitcast <8 x i8> %whole to i64
  ret i64 %r
}

; run: spliced(0x0807060504030201) == 0x0504030201000807
define i64 @spliced(i64 %bits) {
  %v = bitcast i64 %bits to <8 x i8>
  %steps = call <8 x i8> @llvm.stepvector.v8i8()
  %whole = call <8 x i8> @llvm.vector.splice.v8i8(<8 x i8> %v, <8 x i8> %steps, i32 -2)
  %r = bitcast <8 x i8> %whole to i64
  ret i64 %r
}

; run: summed(0x0807060504030201) == 36
define i32 @summed(i64 %bits) {
  %v = bitcast i64 %bits to <8 x i8>
  %wide = zext <8 x i8> %v to <8 x i32>
  %part = call <2 x i32> @llvm.vector.partial.reduce.add.v2i32.v8i32(<2 x i32> zeroinitializer, <8 x i32> %wide)
  %sum = call i32 @llvm.vector.reduce.add.v2i32(<2 x i32> %part)
  ret i32 %sum
}

; run: active(5, 8) == 7
; run: active(9, 8) == 0
; run: active(0, -1) == 255
; run: active(-3, -1) == 3
define i32 @active(i64 %base, i64 %end) {
  %mask = call <8 x i1> @llvm.get.active.lane.mask.v8i1.i64(i64 %base, i64 %end)
  %bits = bitcast <8 x i1> %mask to i8
  %r = zext i8 %bits to i32
  ret i32 %r
}

; run: first(0x0100000200000000) == 4
; run: first(0) == 8
define i64 @first(i64 %bits) {
  %v = bitcast i64 %bits to <8 x i8>
  %r = call i64 @llvm.experimental.cttz.elts.i64.v8i8(<8 x i8> %v, i1 false)
  ret i64 %r
}

; run: last(0x0807060504030201, 0x14) == 5
; run: last(0x0807060504030201, 0) == 99
define i8 @last(i64 %bits, i8 %on) {
  %v = bitcast i64 %bits to <8 x i8>
  %mask = bitcast i8 %on to <8 x i1>
  %r = call i8 @llvm.experimental.vector.extract.last.active.v8i8(<8 x i8> %v, <8 x i1> %mask, i8 99)
  ret i8 %r
}

; run: packed(0x0807060504030201, 0x14) == 0x0000000503000000
define i64 @packed(i64 %bits, i8 %on) {
  %v = bitcast i64 %bits to <8 x i8>
  %mask = bitcast i8 %on to <8 x i1>
  %low = call <8 x i8> @llvm.experimental.vector.compress.v8i8(<8 x i8> %v, <8 x i1> %mask, <8 x i8> zeroinitializer)
  %p = alloca <8 x i8>
  call void @llvm.masked.compressstore.v8i8(<8 x i8> %low, ptr %p, <8 x i1> splat (i1 true))
  %middle = bitcast i8 24 to <8 x i1>
  %spread = call <8 x i8> @llvm.masked.expandload.v8i8(ptr %p, <8 x i1> %middle, <8 x i8> zeroinitializer)
  %r = bitcast <8 x i8> %spread to i64
  ret i64 %r
}
