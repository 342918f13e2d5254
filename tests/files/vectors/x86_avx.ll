; With AVX2, two parts of a vector share a register, and every instruction has its VEX form.
; only: x86-64

; The upper halves are cleared before the return.
; x86-64: vpmovzxbd ymm_, ...
; x86-64: vpaddd ymm_, ...
; x86-64: vzeroupper
; run: total([1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 200], 16) == 320
define i32 @total(ptr %bytes, i64 %count) #0 {
entry:
  br label %loop
loop:
  %index = phi i64 [ 0, %entry ], [ %next, %loop ]
  %sums = phi <8 x i32> [ zeroinitializer, %entry ], [ %added, %loop ]
  %address = getelementptr i32, ptr %bytes, i64 %index
  %words = load <8 x i32>, ptr %address, align 4
  %narrow = trunc <8 x i32> %words to <8 x i8>
  %wide = zext <8 x i8> %narrow to <8 x i32>
  %added = add <8 x i32> %sums, %wide
  %next = add i64 %index, 8
  %again = icmp ult i64 %next, %count
  br i1 %again, label %loop, label %done
done:
  %total = call i32 @llvm.vector.reduce.add.v8i32(<8 x i32> %added)
  ret i32 %total
}

; x86-64: vfnmadd231ps
define <8 x float> @fused(<8 x float> %a, <8 x float> %b, <8 x float> %c) #0 {
  %negated = fneg <8 x float> %a
  %result = call <8 x float> @llvm.fma.v8f32(<8 x float> %negated, <8 x float> %b, <8 x float> %c)
  ret <8 x float> %result
}

; x86-64: vsubsd
define double @scalar(double %a, double %b) #0 {
  %difference = fsub double %a, %b
  ret double %difference
}

; Only listed, since few test machines have it.
; x86-64: kmovq
; x86-64: vpcompressb zmm_ ...
define <64 x i8> @compressed(<64 x i8> %bytes, i64 %bits) "target-features"="+avx512vbmi2" {
  %mask = bitcast i64 %bits to <64 x i1>
  %result = call <64 x i8> @llvm.x86.avx512.mask.compress.v64i8(<64 x i8> %bytes, <64 x i8> zeroinitializer, <64 x i1> %mask)
  ret <64 x i8> %result
}

attributes #0 = { "target-features"="+avx2,+fma" }
