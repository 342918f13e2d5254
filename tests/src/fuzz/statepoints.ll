declare i64 @allocate(i32 signext)
declare i32 @personality(...)
declare token @llvm.experimental.gc.statepoint.p0(i64, i32, ptr, i32, i32, ...)
declare i64 @llvm.experimental.gc.result.i64(token)
declare ptr addrspace(1) @llvm.experimental.gc.relocate.p1(token, i32, i32)

define i64 @called(ptr addrspace(1) %object, i32 %size) gc "statepoint-example" {
  %token = call token (i64, i32, ptr, i32, i32, ...) @llvm.experimental.gc.statepoint.p0(i64 7, i32 0,
      ptr elementtype(i64 (i32)) @allocate, i32 1, i32 0, i32 signext %size, i32 0, i32 0)
      [ "deopt"(i32 3, i32 %size), "gc-live"(ptr addrspace(1) %object) ]
  %result = call i64 @llvm.experimental.gc.result.i64(token %token)
  %moved = call ptr addrspace(1) @llvm.experimental.gc.relocate.p1(token %token, i32 0, i32 0)
  store i64 %result, ptr addrspace(1) %moved
  ret i64 %result
}

define ptr addrspace(1) @invoked(ptr addrspace(1) %object) gc "statepoint-example" personality ptr @personality {
  %token = invoke token (i64, i32, ptr, i32, i32, ...) @llvm.experimental.gc.statepoint.p0(i64 8, i32 0,
      ptr elementtype(i64 (i32)) @allocate, i32 1, i32 0, i32 16, i32 0, i32 0)
      [ "gc-live"(ptr addrspace(1) %object) ] to label %returned unwind label %thrown
returned:
  %moved = call ptr addrspace(1) @llvm.experimental.gc.relocate.p1(token %token, i32 0, i32 0)
  ret ptr addrspace(1) %moved
thrown:
  %pad = landingpad token cleanup
  %kept = call ptr addrspace(1) @llvm.experimental.gc.relocate.p1(token %pad, i32 0, i32 0)
  ret ptr addrspace(1) %kept
}
