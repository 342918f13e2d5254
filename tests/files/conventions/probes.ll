; The loop that probes a large frame takes no register that holds an argument.
; run: enter() == 11

define preserve_nonecc i64 @large([10 x i64] %first, i64 %eleventh) "probe-stack"="inline-asm" {
  %room = alloca [40000 x i8]
  store volatile i64 %eleventh, ptr %room
  %again = load volatile i64, ptr %room
  ret i64 %again
}

define i64 @enter() {
  %result = call preserve_nonecc i64 @large([10 x i64] zeroinitializer, i64 11)
  ret i64 %result
}
