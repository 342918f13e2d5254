; A product of two extended words is one full multiplication.
; x86-64:      mul|mulx
; x86-64-not:  imul
; aarch64:     umulh
; aarch64-not: madd
; run:         high_product(0x8000000000000000, 6) == 3
define i64 @high_product(i64 %a, i64 %b) {
  %x = zext i64 %a to i128
  %y = zext i64 %b to i128
  %product = mul i128 %x, %y
  %high = lshr i128 %product, 64
  %result = trunc i128 %high to i64
  ret i64 %result
}

; The widest integers are multiplied and divided in loops: (a << 5000) * b / (a << 4990) is b << 10.
; run: huge(12345, -7) == -7168
define i64 @huge(i64 %a, i64 %b) {
  %x = sext i64 %a to i8192
  %y = sext i64 %b to i8192
  %large = shl i8192 %x, 5000
  %smaller = shl i8192 %x, 4990
  %product = mul i8192 %large, %y
  %quotient = sdiv i8192 %product, %smaller
  %result = trunc i8192 %quotient to i64
  ret i64 %result
}

; A bit far below a tie decides the rounding.
; run: to_double(0x20000000000001, 0) == 0x1p253
; run: to_double(0x20000000000001, 1) == 0x1.0000000000001p253
; run: to_double(-3, 0) == -0x3p200
; run: to_double(0, 5) == 5.0
define double @to_double(i64 %high, i64 %low) {
  %x = sext i64 %high to i300
  %y = zext i64 %low to i300
  %raised = shl i300 %x, 200
  %both = or i300 %raised, %y
  %result = sitofp i300 %both to double
  ret double %result
}

; run: from_double(-0x3p210, 200) == -3072
; run: from_double(7.9, 0) == 7
define i64 @from_double(double %value, i32 %dropped) {
  %wide = fptosi double %value to i300
  %amount = zext i32 %dropped to i300
  %high = ashr i300 %wide, %amount
  %result = trunc i300 %high to i64
  ret i64 %result
}

; run: wide_switch(1, 0) == 10
; run: wide_switch(0, 1) == 20
; run: wide_switch(1, 1) == 30
define i32 @wide_switch(i64 %low, i64 %high) {
  %x = zext i64 %low to i128
  %y = zext i64 %high to i128
  %raised = shl i128 %y, 64
  %value = or i128 %x, %raised
  switch i128 %value, label %other [i128 1, label %one
                                    i128 18446744073709551616, label %large]
one:
  ret i32 10
large:
  ret i32 20
other:
  ret i32 30
}

; The bits above an odd width play no part in a switch.
; run: odd_switch(0xff) == 1
; run: odd_switch(0xfe) == 0
define i32 @odd_switch(i32 %bits) {
  %value = trunc i32 %bits to i3
  switch i3 %value, label %other [i3 -1, label %ones]
ones:
  ret i32 1
other:
  ret i32 0
}

; The amount of a rotation is taken modulo the width.
; run: rotate(6, 383) == 3
; run: rotate(6, 193) == 12
define i64 @rotate(i64 %value, i64 %amount) {
  %x = zext i64 %value to i192
  %n = zext i64 %amount to i192
  %rotated = call i192 @llvm.fshl.i192(i192 %x, i192 %x, i192 %n)
  %result = trunc i192 %rotated to i64
  ret i64 %result
}
