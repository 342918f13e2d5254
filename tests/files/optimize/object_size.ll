; An object's size is known through calls, choices and allocators.
; flags: -O2
@small = global [8 x i8] zeroinitializer
@large = global [32 x i8] zeroinitializer

declare ptr @calloc(i64, i64) allocsize(0, 1)

define internal i64 @most(ptr %pointer) {
  %size = call i64 @llvm.objectsize.i64.p0(ptr %pointer, i1 false, i1 true, i1 false)
  ret i64 %size
}

; run: inside() == 6
define i64 @inside() {
  %size = call i64 @most(ptr getelementptr (i8, ptr @small, i64 2))
  ret i64 %size
}

; run: either(0) == 32
; run: either(1) == 32
define i64 @either(i32 %which) {
  %is_small = icmp ne i32 %which, 0
  %pointer = select i1 %is_small, ptr @small, ptr @large
  %size = call i64 @most(ptr %pointer)
  ret i64 %size
}

; run: unknown(3) == -1
define i64 @unknown(i64 %count) {
  %memory = call ptr @calloc(i64 %count, i64 4)
  %size = call i64 @most(ptr %memory)
  ret i64 %size
}

; run: computed(3, 1) == 10
; run: computed(3, 7) == 0
define i64 @computed(i64 %count, i64 %index) {
  %memory = call ptr @calloc(i64 %count, i64 4)
  %element = getelementptr i16, ptr %memory, i64 %index
  %size = call i64 @llvm.objectsize.i64.p0(ptr %element, i1 false, i1 true, i1 true)
  ret i64 %size
}
