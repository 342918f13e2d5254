; The subtraction is done in the narrow lanes, and what it needs of `%amount` is made before the loop.
; x86-64:  packssdw
; x86-64:  movups xmm_, [...]
; x86-64:  psubusw
; aarch64: uzp1
; aarch64: ldr q_, [...]
; aarch64: uqsub v_ ...
; run:     lower(i16[1, 2, 3, 4, 5, 6, 7, 8], 1, 3) leaves i16[0, 0, 0, 1, 2, 3, 4, 5]
; run:     lower(i16[1, 2, 3, 4, 5, 6, 7, 8], 1, 0x10001) leaves i16[0, 0, 0, 0, 0, 0, 0, 0]
define void @lower(ptr %table, i64 %count, i32 %amount) {
entry:
  %first = insertelement <8 x i32> poison, i32 %amount, i64 0
  %amounts = shufflevector <8 x i32> %first, <8 x i32> poison, <8 x i32> zeroinitializer
  br label %loop
loop:
  %index = phi i64 [0, %entry], [%next, %loop]
  %address = getelementptr <8 x i16>, ptr %table, i64 %index
  %old = load <8 x i16>, ptr %address, align 2
  %wide = zext <8 x i16> %old to <8 x i32>
  %lowered = call <8 x i32> @llvm.usub.sat.v8i32(<8 x i32> %wide, <8 x i32> %amounts)
  %new = trunc <8 x i32> %lowered to <8 x i16>
  store <8 x i16> %new, ptr %address, align 2
  %next = add i64 %index, 1
  %more = icmp ne i64 %next, %count
  br i1 %more, label %loop, label %done
done:
  ret void
}
