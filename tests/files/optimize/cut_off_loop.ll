; A loop with two ways in is cut off while the function is simplified. It is still walked, and uses a phi of a block
; that is not.
; flags: -O2
; run: cut_off(1) == 7
declare i32 @__gcc_personality_v0(...)

define i32 @cut_off(i32 %number) personality ptr @__gcc_personality_v0 {
entry:
  %fuel = alloca i32
  %total = alloca i32
  %is_odd = trunc i32 %number to i1
  %always = icmp eq i32 0, 0
  br i1 %always, label %done, label %try
try:
  invoke void null() to label %returned unwind label %pad
returned:
  store i32 0, ptr %total
  br label %choose
pad:
  %caught = landingpad { ptr, i32 } catch ptr null
  br label %choose
choose:
  switch i5 0, label %first [ i5 8, label %third  i5 1, label %third  i5 0, label %third ]
first:
  br label %second
second:
  br label %third
third:
  %left = load i32, ptr %fuel
  store i32 0, ptr %fuel
  %before = load i32, ptr %total
  %after = or i32 %before, 1
  %chosen = select i1 %is_odd, i32 %after, i32 %before
  br label %first
done:
  ret i32 7
}
