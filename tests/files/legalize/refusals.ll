define void @too_many_parts(ptr %from, ptr %to) {
  %value = load [100 x i8192], ptr %from ; error: needs more than the limit of 4096 registers
  store [100 x i8192] %value, ptr %to
  ret void
}
; ---
define void @struct_argument(ptr %list) {
  %value = va_arg ptr %list, { i64, double } ; error: `va_arg` of type `{ i64, double }` is not supported
  ret void
}
; ---
; only: aarch64
define void @x87(ptr %from) {
  %value = load volatile x86_fp80, ptr %from ; error: x86_fp80
  ret void
}
; ---
; only: x86-64
declare void @takes(<8 x float>)

define preserve_allcc void @in_avx_register() "target-features"="+avx" {
  call void @takes(<8 x float> zeroinitializer) ; error: passing `<8 x float>` is not supported in a function under
  ret void
}
; ---
; only: x86-64
define void @unknown_builtin() {
  call void @llvm.x86.tilerelease() ; error: llvm.x86.tilerelease
  ret void
}
; ---
; only: x86-64
define void @wrong_types(<4 x i32> %words) {
  %bits = call i32 @llvm.x86.sse2.pmovmskb.128(<4 x i32> %words) ; error: `llvm.x86.sse2.pmovmskb.128` is not supported as `i32 (<4 x i32>)`
  ret void
}
; ---
; only: aarch64
define void @missing_lane_size(<2 x i64> %lanes) {
  %mean = call <2 x i64> @llvm.aarch64.neon.shadd.v2i64(<2 x i64> %lanes, <2 x i64> %lanes) ; error: `llvm.aarch64.neon.shadd` is not supported
  ret void
}
