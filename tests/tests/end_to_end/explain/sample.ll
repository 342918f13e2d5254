declare i64 @consume(ptr, i64, i64, i64, i64, i64, i64, i64, i64)

; With four registers, some of the loop's values must wait in the frame during the call.
define i64 @walk(ptr %items, i64 %count, i64 %scale, double %unused) {
entry:
  %buffer = alloca [20 x i8], align 4
  br label %loop
loop:
  %index = phi i64 [ 0, %entry ], [ %next, %loop ]
  %total = phi i64 [ 0, %entry ], [ %sum, %loop ]
  %address = getelementptr i64, ptr %items, i64 %index
  %item = load i64, ptr %address
  %share = udiv i64 %item, 10
  %answer = call i64 @consume(ptr %buffer, i64 %share, i64 1, i64 2, i64 3, i64 4, i64 5, i64 6, i64 %scale)
  %sum = add i64 %total, %answer
  %next = add i64 %index, 1
  %done = icmp eq i64 %next, %count
  br i1 %done, label %exit, label %loop
exit:
  ret i64 %sum
}

define [9 x i64] @leaf(i128 %wide, ptr byval([24 x i8]) align 8 %copy) {
  %local = alloca i128
  store volatile i128 %wide, ptr %local
  ret [9 x i64] zeroinitializer
}

define void @moving(i64 %size) {
  %memory = alloca i8, i64 %size
  store volatile i8 0, ptr %memory
  ret void
}

define i32 @"</script><img src=x onerror=document.title=1>\22\5C&lt;"(i32 %"<!--<script>", i32 %"\C3\A9t\C3\A9") {
  %c = mul i32 %"<!--<script>", %"\C3\A9t\C3\A9"
  ret i32 %c
}
