; An empty template hides a value from the optimiser, whatever its type.
; run: opaque(41) == 42
define i64 @opaque(i64 %x) {
  %hidden = call i64 asm "", "=r,0"(i64 %x)
  call void asm sideeffect "", "r,~{memory}"(i64 %hidden)
  %sum = add i64 %hidden, 1
  ret i64 %sum
}

; run: opaque_wide(5) == 5
define i128 @opaque_wide(i128 %x) {
  %hidden = call i128 asm "/* nothing */", "=r,0"(i128 %x)
  ret i128 %hidden
}

; Each input goes with the output that it is tied to.
; run: crossed(10, 3) == -7
define i32 @crossed(i32 %a, i32 %b) {
  %pair = call { i32, i32 } asm "", "=r,=r,1,0"(i32 %a, i32 %b)
  %first = extractvalue { i32, i32 } %pair, 0
  %second = extractvalue { i32, i32 } %pair, 1
  %difference = sub i32 %first, %second
  ret i32 %difference
}

; run: through_pointer([0], 9) leaves [9]
define void @through_pointer(ptr %p, i32 %x) {
  call void asm sideeffect "", "=*imr,0"(ptr elementtype(i32) %p, i32 %x)
  ret void
}

; run: falls_through() == 1
define i32 @falls_through() {
  callbr void asm sideeffect "", "!i"() to label %next [label %other]
next:
  ret i32 1
other:
  ret i32 2
}

; ---
define void @unknown() {
  call void asm sideeffect "frobnicate $0", "r"(i32 1) ; error: `frobnicate`
  ret void
}
