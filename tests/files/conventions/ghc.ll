; As GHC's code does, two functions jump to each other ten million times, one of them through a pointer, and read the
; table that lies before the code. A call to C in between needs a frame, which no register can be spared to point to.
; run: enter(10000000) == 80000000

declare i64 @labs(i64)

; x86-64-not: mov rbp, rsp
define internal ghccc void @even(ptr %out, i64 %left, i64 %sum, ptr %next) "frame-pointer"="all" prefix i64 3 {
  %ends = icmp eq i64 %left, 0
  br i1 %ends, label %last, label %onward
last:
  store i64 %sum, ptr %out
  br label %done
onward:
  %table = getelementptr i64, ptr %next, i64 -1
  %entry = load i64, ptr %table
  %more = add i64 %sum, %entry
  tail call ghccc void %next(ptr %out, i64 %left, i64 %more)
  br label %done
done:
  ret void
}

define internal ghccc void @odd(ptr %out, i64 %left, i64 %sum) prefix i64 5 {
  %entry = load i64, ptr getelementptr (i64, ptr @even, i64 -1)
  %positive = call i64 @labs(i64 %entry) nobuiltin
  %more = add i64 %sum, %positive
  %less = sub i64 %left, 1
  tail call ghccc void @even(ptr %out, i64 %less, i64 %more, ptr @odd)
  ret void
}

define i64 @enter(i64 %count) {
  %out = alloca i64
  call ghccc void @even(ptr %out, i64 %count, i64 0, ptr @odd)
  %sum = load i64, ptr %out
  ret i64 %sum
}
