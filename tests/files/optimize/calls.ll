; Small functions are inlined, and a local one that nothing calls any more is gone.
; flags: -O2
; readelf-not: twice
define internal i32 @twice(i32 %x) {
  %slot = alloca i32
  store i32 %x, ptr %slot
  %loaded = load i32, ptr %slot
  %sum = add i32 %loaded, %loaded
  ret i32 %sum
}

; x86-64:  mov eax, 0x14
; aarch64: mov w0, #0x14
; run:     folded() == 20
define i32 @folded() {
  %ten = call i32 @twice(i32 5)
  %twenty = call i32 @twice(i32 %ten)
  ret i32 %twenty
}

@table = internal constant [2 x ptr] [ptr null, ptr @twice]

; x86-64-not:  call *
; aarch64-not: blr *
; run:         through_a_table(4) == 9
define i32 @through_a_table(i32 %x) {
  %callee = load ptr, ptr getelementptr ([2 x ptr], ptr @table, i64 0, i64 1)
  %result = call i32 %callee(i32 %x)
  %more = add i32 %result, 1
  ret i32 %more
}

; ---
; What the linker may replace, or what asks to, stays a call.
; flags: -O2
define weak i32 @replaceable() {
  ret i32 1
}

define i32 @apart() noinline {
  ret i32 2
}

; x86-64:  call replaceable
; x86-64:  call apart
; aarch64: bl replaceable
; aarch64: bl apart
; run:     both() == 3
define i32 @both() {
  %one = call i32 @replaceable()
  %two = call i32 @apart()
  %sum = add i32 %one, %two
  ret i32 %sum
}

; ---
; An inlined function gets its own copy of what is passed by value.
; flags: -O2
define internal i64 @spoil(ptr byval([4 x i64]) %copy) {
  %old = load i64, ptr %copy
  store i64 100, ptr %copy
  ret i64 %old
}

; run: original([7, 0, 0, 0]) == 14
define i64 @original(ptr %values) {
  %first = call i64 @spoil(ptr byval([4 x i64]) %values)
  %second = load i64, ptr %values
  %sum = add i64 %first, %second
  ret i64 %sum
}

; ---
; Features count as the processor resolves them, not as they are spelt.
; flags: -O2
; only: x86-64
define internal i32 @baseline(i32 %x) "target-features"="+sse,+sse2" {
  ret i32 %x
}

define i32 @newer(i32 %x) "target-features"="+popcnt" {
  %count = call i32 @llvm.ctpop.i32(i32 %x)
  ret i32 %count
}

; x86-64-not: call baseline
; x86-64:     call newer
; run:        chooses(7) == 4
define i32 @chooses(i32 %x) "target-cpu"="x86-64" {
  %same = call i32 @baseline(i32 %x)
  %count = call i32 @newer(i32 %same)
  %more = add i32 %count, 1
  ret i32 %more
}
