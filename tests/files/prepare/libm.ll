declare double @sqrt(double)
declare float @fabsf(float)
declare double @floor(double)
declare ptr @__errno_location()

; The call stays for negative arguments, which set errno to EDOM.
; x86-64:  sqrtsd
; aarch64: fsqrt
; run: root_plus_errno(9) == 3
; run: root_plus_errno(-1) == 33
define double @root_plus_errno(double %x) {
  %errno = call ptr @__errno_location()
  store i32 0, ptr %errno
  %root = call double @sqrt(double %x)
  %code = load i32, ptr %errno
  %failed = icmp ne i32 %code, 0
  %number = sitofp i32 %code to double
  %result = select i1 %failed, double %number, double %root
  ret double %result
}

; x86-64-not: call
; aarch64:    fabs
; run: magnitude(-1.5) == 1.5
define float @magnitude(float %x) {
  %result = call float @fabsf(float %x)
  ret float %result
}

; aarch64: bl floor
; run: not_builtin(1.5) == 1
define double @not_builtin(double %x) {
  %result = call double @floor(double %x) nobuiltin
  ret double %result
}
