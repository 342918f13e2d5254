; A program for the example runtime, on either target:
;
;   objwright compile tasks.ll && cc tasks.o runtime.c switch.S && ./a.out

%Link = type { ptr, i64 }
; A function and the number that it has captured.
%Closure = type { ptr, i64 }

@current = external global ptr
@stack_moves = external global i64
declare void @spawn(ptr)
declare void @run_tasks()
declare i32 @printf(ptr, ...)
declare void @qsort(ptr, i64, i64, ptr)

; A function that makes a call checks its stack, so a task can be stopped here.
define internal cc 900 void @checkpoint() {
  call cc 900 void @nothing()
  ret void
}

define internal cc 900 void @nothing() {
  ret void
}

; Poisons the task's own guard, as the timer does.
define internal cc 900 void @yield() "nosplit" {
  %task = load ptr, ptr @current
  %guard = getelementptr i8, ptr %task, i64 16
  store volatile i64 u0xfffffffffffffade, ptr %guard
  call cc 900 void @checkpoint()
  ret void
}

; Each level links a local to its caller's. The last adds up the chain, and on the way back each adds its caller's
; number again, through a pointer that was made before the stack moved.
define internal cc 900 i64 @descend(ptr %parent, i64 %depth) {
entry:
  %link = alloca %Link
  %link.value = insertvalue %Link poison, ptr %parent, 0
  %link.whole = insertvalue %Link %link.value, i64 %depth, 1
  store %Link %link.whole, ptr %link
  %parent.number = getelementptr %Link, ptr %parent, i64 0, i32 1
  %is.last = icmp eq i64 %depth, 0
  br i1 %is.last, label %last, label %deeper
last:
  call cc 900 void @yield()
  br label %walk
walk:
  %at = phi ptr [ %link, %last ], [ %next, %walk ]
  %so.far = phi i64 [ 0, %last ], [ %chain, %walk ]
  %visited = load %Link, ptr %at
  %next = extractvalue %Link %visited, 0
  %number = extractvalue %Link %visited, 1
  %chain = add i64 %so.far, %number
  %ends = icmp eq ptr %next, null
  br i1 %ends, label %back, label %walk
deeper:
  %less = sub i64 %depth, 1
  %below = call cc 900 i64 @descend(ptr %link, i64 %less)
  br label %back
back:
  %inner = phi i64 [ %chain, %walk ], [ %below, %deeper ]
  %again = load i64, ptr %parent.number
  %sum = add i64 %inner, %again
  ret i64 %sum
}

; Gives depth * (depth + 1).
define internal cc 900 i64 @recurse(i64 %depth) {
  %root = alloca %Link
  store %Link zeroinitializer, ptr %root
  %sum = call cc 900 i64 @descend(ptr %root, i64 %depth)
  ret i64 %sum
}

@total = internal global i64 0

define internal cc 900 void @add_to_total(ptr nest %closure) {
  %captured = getelementptr %Closure, ptr %closure, i64 0, i32 1
  %depth = load i64, ptr %captured
  %sum = call cc 900 i64 @recurse(i64 %depth)
  %old = load i64, ptr @total
  %new = add i64 %old, %sum
  store i64 %new, ptr @total
  ret void
}

@many = internal global [10000 x %Closure] zeroinitializer
@many.report = private constant [25 x i8] c"10000 tasks add up %ld.\0A\00"

; All are alive at once, since each gives way at its deepest.
define internal void @run_many() {
entry:
  br label %next
next:
  %index = phi i64 [ 0, %entry ], [ %following, %next ]
  %closure = getelementptr %Closure, ptr @many, i64 %index
  %captured = getelementptr %Closure, ptr @many, i64 %index, i32 1
  %depth = urem i64 %index, 100
  store ptr @add_to_total, ptr %closure
  store i64 %depth, ptr %captured
  call void @spawn(ptr %closure)
  %following = add i64 %index, 1
  %done = icmp eq i64 %following, 10000
  br i1 %done, label %run, label %next
run:
  call void @run_tasks()
  %total = load i64, ptr @total
  call i32 (ptr, ...) @printf(ptr @many.report, i64 %total)
  ret void
}

@deep = internal constant %Closure { ptr @add_to_total, i64 1000000 }
@deep.report = private constant [46 x i8] c"A million levels add up %ld, with %ld moves.\0A\00"

define internal void @run_deep() {
  store i64 0, ptr @total
  store i64 0, ptr @stack_moves
  call void @spawn(ptr @deep)
  call void @run_tasks()
  %total = load i64, ptr @total
  %moves = load i64, ptr @stack_moves
  call i32 (ptr, ...) @printf(ptr @deep.report, i64 %total, i64 %moves)
  ret void
}

@stopped = internal global i1 false
@spinner = internal constant ptr @spin
@stopper = internal constant ptr @stop
@spin.report = private constant [26 x i8] c"The loop was pre-empted.\0A\00"

; Never gives way by itself, yet ends only when another task has run.
define internal cc 900 void @spin() {
entry:
  br label %again
again:
  call cc 900 void @checkpoint()
  %stopped = load volatile i1, ptr @stopped
  br i1 %stopped, label %done, label %again
done:
  call i32 (ptr, ...) @printf(ptr @spin.report)
  ret void
}

define internal cc 900 void @stop() {
  store volatile i1 true, ptr @stopped
  ret void
}

@numbers = internal global [8 x i64] [i64 800, i64 30, i64 5000, i64 1, i64 70, i64 600, i64 2, i64 400]
@sorter = internal constant ptr @sort
@sort.report = private constant [57 x i8] c"C sorted %ld %ld %ld %ld %ld %ld %ld %ld, and kept %ld.\0A\00"

; C calls Go, here under ABI0, which has arguments and results on the stack.
define internal i32 @compare(ptr %left, ptr %right) {
  %keys = call cc 901 { i64, i64 } @keys(ptr %left, ptr %right)
  %left.key = extractvalue { i64, i64 } %keys, 0
  %right.key = extractvalue { i64, i64 } %keys, 1
  %order = call i32 @llvm.scmp.i32.i64(i64 %left.key, i64 %right.key)
  ret i32 %order
}

define internal cc 901 { i64, i64 } @keys(ptr %left, ptr %right) {
  %left.number = load i64, ptr %left
  %left.key = call cc 900 i64 @recurse(i64 %left.number)
  %right.number = load i64, ptr %right
  %right.key = call cc 900 i64 @recurse(i64 %right.number)
  %half = insertvalue { i64, i64 } poison, i64 %left.key, 0
  %keys = insertvalue { i64, i64 } %half, i64 %right.key, 1
  ret { i64, i64 } %keys
}

; Go calls C, and the stack moves while C runs.
define internal cc 900 void @sort() {
  %kept = alloca i64
  %holder = alloca ptr
  store i64 42, ptr %kept
  store volatile ptr %kept, ptr %holder
  call void @qsort(ptr @numbers, i64 8, i64 8, ptr @compare)
  %moved = load volatile ptr, ptr %holder
  %answer = load i64, ptr %moved
  %all = load [8 x i64], ptr @numbers
  %n0 = extractvalue [8 x i64] %all, 0
  %n1 = extractvalue [8 x i64] %all, 1
  %n2 = extractvalue [8 x i64] %all, 2
  %n3 = extractvalue [8 x i64] %all, 3
  %n4 = extractvalue [8 x i64] %all, 4
  %n5 = extractvalue [8 x i64] %all, 5
  %n6 = extractvalue [8 x i64] %all, 6
  %n7 = extractvalue [8 x i64] %all, 7
  call i32 (ptr, ...) @printf(ptr @sort.report, i64 %n0, i64 %n1, i64 %n2, i64 %n3, i64 %n4, i64 %n5, i64 %n6, i64 %n7,
                              i64 %answer)
  ret void
}

define i32 @main() {
  call void @run_many()
  call void @run_deep()
  call void @spawn(ptr @spinner)
  call void @spawn(ptr @stopper)
  call void @run_tasks()
  call void @spawn(ptr @sorter)
  call void @run_tasks()
  ret i32 0
}
