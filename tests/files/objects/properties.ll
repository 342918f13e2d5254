; The hardening that a module claims reaches the linker in a property note.
; only: x86-64
; readelf: x86 feature: IBT, SHSTK
!llvm.module.flags = !{!0, !1}
!0 = !{i32 8, !"cf-protection-branch", i32 1}
!1 = !{i32 8, !"cf-protection-return", i32 1}

; ---
; only: aarch64
; readelf: AArch64 feature: BTI, PAC
!llvm.module.flags = !{!0, !1}
!0 = !{i32 8, !"branch-target-enforcement", i32 1}
!1 = !{i32 8, !"sign-return-address", i32 1}

; ---
; readelf-not: .note.gnu.property
; readelf: .note.GNU-stack
@plain = global i32 0
