; The initializer of a constant that is set from outside is not its value.
@setting = internal externally_initialized constant i32 1234

; x86-64-not: mov _, 1234
; aarch64-not: mov _, 1234
; run: fetch() == 1234
define i32 @fetch() {
  %slot = alloca i32
  %value = load i32, ptr @setting
  store i32 %value, ptr %slot
  %again = load i32, ptr %slot
  ret i32 %again
}
