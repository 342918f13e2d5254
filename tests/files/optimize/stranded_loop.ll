; A loop loses its way in while branches are tidied. Its phis, which only feed each other, must not come to stand for
; themselves.
; flags: -O2
; run: ring(0, 0) == 7
define i32 @ring(i32 %spins, i32 %goes_on) {
entry:
  %again = icmp ne i32 %goes_on, 0
  %waits = icmp ne i32 %spins, 0
  br i1 %waits, label %spin, label %skipped
skipped:
  ret i32 7
spin:
  switch i5 0, label %gate [ i5 -10, label %spin  i5 1, label %spin  i5 0, label %spin ]
gate:
  br i1 false, label %before, label %spin
before:
  br label %head
head:
  %a = phi i32 [ %d, %latch ], [ 0, %before ]
  %b = phi i32 [ %a, %latch ], [ 0, %before ]
  %c = phi i32 [ %b, %latch ], [ 0, %before ]
  %d = phi i32 [ %c, %latch ], [ 0, %before ]
  br i1 %again, label %latch, label %done
latch:
  %unused = add i64 0, 0
  br label %head
done:
  ret i32 0
}
