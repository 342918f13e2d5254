declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)
declare i32 @_setjmp(ptr) returns_twice
declare void @_longjmp(ptr, i32) noreturn

; Variables live in registers.
; x86-64-not:  mov ..., [...]
; aarch64-not: ldr|ldur
; run: triangle(4) == 10
define i32 @triangle(i32 %limit) {
  %count = alloca i32
  %sum = alloca i32
  store i32 %limit, ptr %count
  store i32 0, ptr %sum
  br label %test
test:
  %left = load i32, ptr %count
  %more = icmp sgt i32 %left, 0
  %number = zext i1 %more to i32
  %truth = icmp ne i32 %number, 0
  br i1 %truth, label %body, label %done
body:
  %old = load i32, ptr %sum
  %again = load i32, ptr %count
  %new = add i32 %old, %again
  store i32 %new, ptr %sum
  %fewer = sub i32 %again, 1
  store i32 %fewer, ptr %count
  br label %test
done:
  %result = load i32, ptr %sum
  ret i32 %result
}

; A struct that is copied, and reached through a pointer in another slot, folds away.
; x86-64:  mov eax, 42
; aarch64: mov w0, 42
define i32 @folded() {
  %pair = alloca { i32, i32 }
  %copy = alloca { i32, i32 }
  %pointer = alloca ptr
  store ptr %copy, ptr %pointer
  store i32 6, ptr %pair
  %second = getelementptr i32, ptr %pair, i64 1
  store i32 7, ptr %second
  call void @llvm.memcpy.p0.p0.i64(ptr %copy, ptr %pair, i64 8, i1 false)
  %base = load ptr, ptr %pointer
  %field = getelementptr i32, ptr %base, i64 1
  %a = load i32, ptr %base
  %b = load i32, ptr %field
  %product = mul i32 %a, %b
  ret i32 %product
}

; A store through another pointer may change what was loaded.
; run: reloads([1], 0) == 6
; run: reloads([1, 1], 1) == 2
define i32 @reloads(ptr %base, i64 %index) {
  %saved = alloca ptr
  store ptr %base, ptr %saved
  %pointer = load ptr, ptr %saved
  %before = load i32, ptr %pointer
  %other = getelementptr i32, ptr %pointer, i64 %index
  store i32 5, ptr %other
  %after = load i32, ptr %pointer
  %sum = add i32 %before, %after
  ret i32 %sum
}

; x86-64:  mov dword ptr [...], 3
; aarch64: str|stur
define i32 @untouched() noinline optnone {
  %variable = alloca i32
  store i32 3, ptr %variable
  %value = load i32, ptr %variable
  ret i32 %value
}

; A variable keeps its latest value after a longjmp.
; run: jumps_back() == 2
define i32 @jumps_back() {
  %buffer = alloca [512 x i8], align 16
  %variable = alloca i32
  store i32 1, ptr %variable
  %pass = call i32 @_setjmp(ptr %buffer)
  %is_first = icmp eq i32 %pass, 0
  br i1 %is_first, label %jump, label %done
jump:
  store i32 2, ptr %variable
  call void @_longjmp(ptr %buffer, i32 1)
  unreachable
done:
  %value = load i32, ptr %variable
  ret i32 %value
}
