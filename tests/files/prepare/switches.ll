; Dense cases go through a table, with no range check when the default cannot happen.
; x86-64:      jmp r_
; x86-64-not:  cmp
; aarch64:     br x_
; aarch64-not: cmp
; run: dense(4) == 14
define i32 @dense(i32 %key) {
  switch i32 %key, label %never [i32 0, label %a i32 1, label %b i32 2, label %c i32 3, label %d i32 4, label %e
                                 i32 5, label %a i32 6, label %c]
a: ret i32 10
b: ret i32 11
c: ret i32 12
d: ret i32 13
e: ret i32 14
never: unreachable
}

; x86-64-not:  jmp r_
; aarch64-not: br x_
; run: without_tables(4) == 14
; run: without_tables(7) == 0
define i32 @without_tables(i32 %key) "no-jump-tables"="true" {
  switch i32 %key, label %other [i32 0, label %a i32 1, label %b i32 2, label %c i32 3, label %d i32 4, label %e
                                 i32 5, label %a i32 6, label %c]
a: ret i32 10
b: ret i32 11
c: ret i32 12
d: ret i32 13
e: ret i32 14
other: ret i32 0
}

; Scattered cases with one target are one mask.
; x86-64:      movabs _, 0x100002600
; x86-64-not:  jmp r_
; aarch64:     lsr x_, x_, x_
; run: is_space(13) == 1
; run: is_space(11) == 0
; run: is_space(73) == 0
define i32 @is_space(i8 %character) {
  switch i8 %character, label %no [i8 9, label %yes i8 10, label %yes i8 13, label %yes i8 32, label %yes]
yes: ret i32 1
no: ret i32 0
}
; ---
; A block may be its own default.
; run: settle(5) == 1
define i32 @settle(i32 %x) {
  br label %again
again:
  switch i32 %x, label %again [ i32 5, label %done i32 9, label %done ]
done:
  ret i32 1
}

; ---
; A case that is nearly always taken is tested ahead of the table.
; x86-64: cmp edi, 2
; x86-64: jmp r_
; aarch64: cmp w0, 2
; run: favorite(2) == 30
; run: favorite(3) == 45
; run: favorite(9) == 0
define i32 @favorite(i32 %x) {
  switch i32 %x, label %other [ i32 0, label %a  i32 1, label %b  i32 2, label %c
                                i32 3, label %d  i32 4, label %b  i32 5, label %a ], !prof !0
a:
  ret i32 7
b:
  ret i32 19
c:
  ret i32 30
d:
  ret i32 45
other:
  ret i32 0
}

!0 = !{!"branch_weights", i32 1, i32 1, i32 1, i32 2000, i32 1, i32 1, i32 1}
