; flags: -O2

; run: distinct([1], [2]) == 5
; x86-64:  mov eax, 0x5
; aarch64: mov w0, #0x5
define i64 @distinct(ptr noalias %one, ptr %other) {
  store i64 5, ptr %one
  store i64 6, ptr %other
  %value = load i64, ptr %one
  ret i64 %value
}

define i64 @may_be_one(ptr %one, ptr %other) noinline {
  store i64 5, ptr %one
  store i64 6, ptr %other
  %value = load i64, ptr %one
  ret i64 %value
}

; run: same([1]) == 6
define i64 @same(ptr %one) {
  %value = call i64 @may_be_one(ptr %one, ptr %one)
  ret i64 %value
}

@hidden = global ptr null

define void @write_hidden() noinline {
  %pointer = load ptr, ptr @hidden
  store i32 9, ptr %pointer
  ret void
}

; A call may write a slot whose address has escaped.
; run: escaped() == 9
define i32 @escaped() {
  %slot = alloca i32
  store ptr %slot, ptr @hidden
  store i32 1, ptr %slot
  call void @write_hidden()
  %value = load i32, ptr %slot
  ret i32 %value
}

; x86-64:  mov DWORD PTR [rdi], 0x1
; x86-64:  mov DWORD PTR [rdi], 0x2
; aarch64: str w8, [x0]
; aarch64: str w8, [x0]
define void @device(ptr %register) {
  store volatile i32 1, ptr %register
  store volatile i32 2, ptr %register
  ret void
}
