; Two computed gotos share one dispatch. Values that only one of them made available still arrive.
; run: walk(0, 5) == 11
; run: walk(1, 5) == 1015
; run: walk(2, 5) == 30
@first = private constant [3 x ptr] [ptr blockaddress(@walk, %done), ptr blockaddress(@walk, %middle),
                                     ptr blockaddress(@walk, %middle)]
@second = private constant [3 x ptr] [ptr null, ptr blockaddress(@walk, %done), ptr blockaddress(@walk, %last)]

define i32 @walk(i64 %route, i32 %value) {
entry:
  %doubled = shl i32 %value, 1
  %first_entry = getelementptr ptr, ptr @first, i64 %route
  %first_target = load ptr, ptr %first_entry
  indirectbr ptr %first_target, [label %done, label %middle]
middle:
  %tripled = mul i32 %value, 3
  %second_entry = getelementptr ptr, ptr @second, i64 %route
  %second_target = load ptr, ptr %second_entry
  indirectbr ptr %second_target, [label %done, label %last]
last:
  %twice = add i32 %tripled, %tripled
  ret i32 %twice
done:
  %base = phi i32 [%doubled, %entry], [%tripled, %middle]
  %mark = phi i32 [1, %entry], [1000, %middle]
  %sum = add i32 %base, %mark
  ret i32 %sum
}
