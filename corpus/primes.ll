; Prints the primes below 50. The module names no target, so it is compiled for the host.

@number = private unnamed_addr constant [4 x i8] c" %d\00"
@heading = private unnamed_addr constant [8 x i8] c"primes:\00"

declare i32 @printf(ptr, ...)
declare i32 @putchar(i32)

define internal i1 @is_prime(i32 %n) {
entry:
  br label %test

test:
  %divisor = phi i32 [ 2, %entry ], [ %next, %divide ]
  %square = mul i32 %divisor, %divisor
  %exhausted = icmp ugt i32 %square, %n
  br i1 %exhausted, label %done, label %divide

divide:
  %remainder = urem i32 %n, %divisor
  %divides = icmp eq i32 %remainder, 0
  %next = add i32 %divisor, 1
  br i1 %divides, label %done, label %test

done:
  %prime = phi i1 [ true, %test ], [ false, %divide ]
  ret i1 %prime
}

define i32 @main() {
entry:
  call i32 (ptr, ...) @printf(ptr @heading)
  br label %loop

loop:
  %n = phi i32 [ 2, %entry ], [ %next, %advance ]
  %prime = call i1 @is_prime(i32 %n)
  br i1 %prime, label %print, label %advance

print:
  call i32 (ptr, ...) @printf(ptr @number, i32 %n)
  br label %advance

advance:
  %next = add i32 %n, 1
  %more = icmp ult i32 %next, 50
  br i1 %more, label %loop, label %done

done:
  call i32 @putchar(i32 10)
  ret i32 0
}
