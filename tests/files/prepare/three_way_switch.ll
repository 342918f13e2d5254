; A switch on an ordering compares the operands themselves.
; x86-64-not:  setl *
; aarch64-not: cset *
; run: order(-1, 2) == 10
; run: order(2, 2) == 20
; run: order(2, -1) == 30
define i32 @order(i32 %left, i32 %right) {
  %ordering = call i8 @llvm.scmp.i8.i32(i32 %left, i32 %right)
  switch i8 %ordering, label %greater [i8 -1, label %less i8 0, label %equal]
less:
  ret i32 10
equal:
  ret i32 20
greater:
  ret i32 30
}
