; Aliases, indirect functions and weak references.
; readelf: FUNC GLOBAL DEFAULT _ other_name
; readelf: 4 OBJECT GLOBAL DEFAULT _ second_half
; readelf: IFUNC LOCAL DEFAULT _ chosen
; readelf: NOTYPE WEAK DEFAULT UND optional
; readelf-not: secret
; run: total() == 16
@pair = global [2 x i32] [i32 1, i32 2]
@second_half = alias i32, getelementptr (i32, ptr @pair, i64 1)
@other_name = alias i32 (), ptr @seven
@chosen = internal ifunc i32 (), ptr @secret

declare extern_weak void @optional()

define internal i32 @seven() {
  ret i32 7
}

define private ptr @secret() {
  ret ptr @seven
}

define i32 @total() {
  %a = call i32 @other_name()
  %b = call i32 @chosen()
  %c = load i32, ptr @second_half
  %is_present = icmp ne ptr @optional, null
  %d = zext i1 %is_present to i32
  %ab = add i32 %a, %b
  %cd = add i32 %c, %d
  %sum = add i32 %ab, %cd
  ret i32 %sum
}

; ---
; A call to a local function of the same section needs no relocation.
define internal void @local() {
  ret void
}

; x86-64-not:  R_X86_64_PLT32 local
; aarch64-not: R_AARCH64_CALL26 local
; readelf-not: .rela.text
define void @caller() {
  call void @local()
  ret void
}

; ---
; readelf: FUNC GLOBAL DEFAULT _ api@V1
; readelf: FUNC GLOBAL DEFAULT _ api@@V2
; readelf: UND theirs@V3
module asm ".symver old, api@V1"
module asm ".symver new, api@@V2"
module asm ".symver theirs, theirs@V3"

declare void @theirs()

define void @old() {
  ret void
}

define void @new() {
  call void @theirs()
  ret void
}

; ---
; Prefix data lies just before the symbol.
; run: own_prefix() == 1234
define i32 @own_prefix() prefix i32 1234 {
  %value = load i32, ptr getelementptr (i32, ptr @own_prefix, i64 -1)
  ret i32 %value
}

; ---
; Prologue data lies at the symbol, and runs: here it jumps over a word.
; only: x86-64
; run: own_prologue() == 77
define i32 @own_prologue() prologue <{ i8, i8, i32 }> <{ i8 -21, i8 4, i32 77 }> {
  %value = load i32, ptr getelementptr (i8, ptr @own_prologue, i64 2), align 1
  ret i32 %value
}
