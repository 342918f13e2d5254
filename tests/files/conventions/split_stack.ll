; A recursion of over 100 MiB, with stack arguments and a static chain. gold must know the checks, to enlarge the one
; in the function that calls libc.
; only: x86-64
; link: -fsplit-stack -fuse-ld=gold
; readelf: .note.GNU-split-stack
; stdout: 1500000

@format = constant [5 x i8] c"%ld\0A\00"
declare i32 @printf(ptr, ...)

; x86-64: cmp rsp, fs:0x70
; x86-64: jbe
; x86-64: call __morestack
; x86-64: ret
define i64 @small(ptr nest %step, i64 %depth, [7 x i64] %passed) "split-stack" {
  %ends = icmp eq i64 %depth, 0
  br i1 %ends, label %last, label %deeper
last:
  ret i64 0
deeper:
  %below = call i64 @large(ptr %step, i64 %depth, [7 x i64] %passed)
  %one = load i64, ptr %step
  %two = extractvalue [7 x i64] %passed, 6
  %three = add i64 %one, %two
  %sum = add i64 %below, %three
  ret i64 %sum
}

; x86-64: lea r11, [rsp-_]
; x86-64: cmp r11, fs:0x70
define i64 @large(ptr %step, i64 %depth, [7 x i64] %passed) "split-stack" {
  %room = alloca [300 x i8]
  store volatile i8 0, ptr %room
  %less = sub i64 %depth, 1
  %below = call i64 @small(ptr nest %step, i64 %less, [7 x i64] %passed)
  ret i64 %below
}

define i32 @main() "split-stack" {
  %step = alloca i64
  store i64 1, ptr %step
  %sum = call i64 @small(ptr nest %step, i64 500000, [7 x i64] [i64 0, i64 0, i64 0, i64 0, i64 0, i64 0, i64 2])
  call i32 (ptr, ...) @printf(ptr @format, i64 %sum)
  ret i32 0
}
