define ptr @far_up() {
  %frame = call ptr @llvm.frameaddress.p0(i32 2000000000) ; error: limit of 1024 frames
  ret ptr %frame
}

declare ptr @llvm.frameaddress.p0(i32)

; ---
define void @bare(ptr %p) naked { ; error: needs a frame
  call void %p()
  ret void
}
