//! A compiler back end and relinker: LLVM IR in, ELF objects out.
