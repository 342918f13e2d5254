; What metadata asks of the linker.
; flags: --data-sections
; link: -Wl,--defsym,limit=1000
; readelf: WAL
; readelf: .deplibs
; readelf: .GCC.command.line

@used = global i32 1
@about = internal global ptr @used, section "meta", !associated !0
@blob = private constant [4 x i8] c"abcd", section ".blob", !exclude !1
@llvm.compiler.used = appending global [2 x ptr] [ptr @about, ptr @blob], section "llvm.metadata"
@limit = external hidden global i8, !absolute_symbol !2

; readelf-not: R_X86_64_PC32 0000000000000000 limit
; readelf-not: R_AARCH64_ADR_PREL_PG_HI21 0000000000000000 limit
define i64 @absolute() {
  ret i64 ptrtoint (ptr @limit to i64)
}

!llvm.dependent-libraries = !{!3}
!llvm.commandline = !{!3}
!0 = !{ptr @used}
!1 = !{}
!2 = !{i64 -1, i64 -1}
!3 = !{!"m"}
