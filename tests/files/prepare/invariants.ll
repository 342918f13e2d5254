; The address of a row is made once, outside the loop, and shared.
; x86-64: lea _, [rdi+_*4]
; x86-64: nop
; x86-64: mov _, [_+_*4]
; x86-64: add _, [_+_*4]
; run: row([1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15], 1, 4) == 64
define i32 @row(ptr %table, i64 %row, i64 %count) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %sum = phi i32 [ 0, %entry ], [ %total, %loop ]
  %next = add i64 %i, 1
  %here = getelementptr [5 x i32], ptr %table, i64 %row, i64 %i
  %beside = getelementptr [5 x i32], ptr %table, i64 %row, i64 %next
  %first = load i32, ptr %here
  %second = load i32, ptr %beside
  %both = add i32 %first, %second
  %total = add i32 %sum, %both
  %again = icmp ult i64 %next, %count
  br i1 %again, label %loop, label %done
done:
  ret i32 %total
}

; An unchanging last index, or half of a sum, joins the base. Field offsets survive.
; run: column([1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15], 1, 3) == 39
define i32 @column(ptr %table, i64 %column, i64 %count) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %sum = phi i32 [ 0, %entry ], [ %total, %loop ]
  %cell = getelementptr { i32, [4 x i32] }, ptr %table, i64 %i, i32 1, i64 %column
  %shifted = add i64 %column, %i
  %pair = getelementptr { i32, i32 }, ptr %table, i64 %shifted, i32 0
  %first = load i32, ptr %cell
  %second = load i32, ptr %pair
  %both = add i32 %first, %second
  %total = add i32 %sum, %both
  %next = add i64 %i, 1
  %again = icmp ult i64 %next, %count
  br i1 %again, label %loop, label %done
done:
  ret i32 %total
}

; A division stays behind the test that guards it.
; run: guarded(7, 0, 3) == 0
; run: guarded(7, 2, 3) == 9
define i32 @guarded(i32 %a, i32 %b, i32 %count) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %latch ]
  %sum = phi i32 [ 0, %entry ], [ %total, %latch ]
  %zero = icmp eq i32 %b, 0
  br i1 %zero, label %latch, label %divide
divide:
  %quotient = udiv i32 %a, %b
  %more = add i32 %sum, %quotient
  br label %latch
latch:
  %total = phi i32 [ %sum, %loop ], [ %more, %divide ]
  %next = add i32 %i, 1
  %again = icmp ult i32 %next, %count
  br i1 %again, label %loop, label %done
done:
  ret i32 %total
}
