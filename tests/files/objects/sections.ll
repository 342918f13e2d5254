; Each variable goes in the section that llc gives it.
; readelf: .data PROGBITS ... WA
; readelf: .bss NOBITS ... WA
; readelf: .rodata PROGBITS ... A
; readelf: .data.rel.ro PROGBITS ... WA
; readelf: .rodata.str1.1 PROGBITS ... 01 AMS
; readelf: .rodata.str4.4 PROGBITS ... 04 AMS
; readelf: .rodata.cst8 PROGBITS ... 08 AM
; readelf: .tdata PROGBITS ... WAT
; readelf: .tbss NOBITS ... WAT
; readelf: 4 OBJECT GLOBAL DEFAULT COM tentative
; readelf: 4 TLS GLOBAL DEFAULT _ counter
; readelf: 4 OBJECT WEAK HIDDEN _ zero
; readelf: 4 OBJECT GLOBAL PROTECTED _ one
; readelf-not: .Lwide
; readelf-not: unused
; run: read(0) == 98
; run: read(1) == 7
; run: read(2) == 9
@one = protected global i32 1
@zero = weak hidden global i32 0
@fixed = constant i32 3
@text = private unnamed_addr constant [3 x i8] c"ab\00"
@wide = private unnamed_addr constant [2 x i32] [i32 7, i32 0], align 4
@number = private unnamed_addr constant i64 9
@table = constant [3 x ptr] [ptr getelementptr (i8, ptr @text, i64 1), ptr @wide, ptr @number]
@counter = thread_local global i32 1
@thread_zero = thread_local global i32 0
@tentative = common global i32 0, align 4
@unused = external global i32

define i8 @read(i64 %index) {
  %entry = getelementptr ptr, ptr @table, i64 %index
  %address = load ptr, ptr %entry
  %byte = load i8, ptr %address
  ret i8 %byte
}

; ---
; A named section takes its flags from its contents, unless its name decides them.
; readelf: mine PROGBITS ... WA
; readelf: .bss.mine NOBITS ... WA
; readelf: .note.mine NOTE
; readelf: .init_array.5 INIT_ARRAY
; readelf: code PROGBITS ... AX
; readelf: .data.kept PROGBITS ... WAR
; readelf: .text.unlikely PROGBITS ... AX
@zero = global i32 0, section "mine"
@blank = global i32 0, section ".bss.mine"
@note = constant [3 x i32] zeroinitializer, section ".note.mine", align 4
@start = constant ptr @placed, section ".init_array.5"
@kept = internal global i32 1
@llvm.used = appending global [1 x ptr] [ptr @kept], section "llvm.metadata"

define void @placed() section "code" {
  ret void
}

define void @rare() cold {
  ret void
}

; ---
; flags: --function-sections --data-sections
; readelf: .text.first PROGBITS
; readelf: .data.value PROGBITS
; readelf: .bss.blank NOBITS
; readelf: .rodata.str1.1 PROGBITS
@value = global ptr @text
@blank = global i32 0
@text = private unnamed_addr constant [3 x i8] c"ab\00"

define void @first() {
  ret void
}

; ---
; error: can hold only zeros
@filled = global i32 1, section ".bss.filled"

; ---
; error: past the limit of 2147483647 bytes
@huge = constant [3000000000 x i8] zeroinitializer
