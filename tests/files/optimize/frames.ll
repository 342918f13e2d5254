; A frame of variable size cannot invoke a callee that pops its arguments, so inlining does not make one that does.
; flags: -O2
; run: outer(5) == 15
declare i32 @__gcc_personality_v0(...)
@target = global ptr @pops

define tailcc i64 @pops(i64 %a, i64 %b, i64 %c, i64 %d, i64 %e, i64 %f, i64 %g, i64 %h, i64 %i, i64 %j) {
  %sum = add i64 %a, %j
  ret i64 %sum
}

define internal i64 @sized(i64 %n) alwaysinline {
  %room = alloca i64, i64 %n
  store volatile i64 %n, ptr %room
  %value = load volatile i64, ptr %room
  ret i64 %value
}

define i64 @outer(i64 %n) personality ptr @__gcc_personality_v0 {
  %a = call i64 @sized(i64 %n)
  %callee = load ptr, ptr @target
  %sum = invoke tailcc i64 %callee(i64 %a, i64 2, i64 3, i64 4, i64 5, i64 6, i64 7, i64 8, i64 9, i64 10)
    to label %done unwind label %pad
done:
  ret i64 %sum
pad:
  %caught = landingpad { ptr, i32 } catch ptr null
  ret i64 0
}
