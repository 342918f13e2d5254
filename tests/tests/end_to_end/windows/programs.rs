use std::fs;

use objwright_tests::fuzz::originals::as_module;
use objwright_tests::{Run, Target};

use super::{ASSEMBLERS, Folder, GNU, MSVC};

/// MinGW's libgcc takes a `half` in another register than compiler-rt does.
#[test]
fn halves_convert_as_on_linux() {
    let source = r#"#include <stdio.h>
        #include <string.h>
        static unsigned long long sum;
        #define ADD(type, value) { type it = value; unsigned long long bits = 0; memcpy(&bits, &it, sizeof it); sum = sum * 1000003 + bits; }
        int main(void) {
          for (unsigned n = 0; n < 1 << 16; n++) { _Float16 half; memcpy(&half, &n, 2); ADD(float, half) ADD(double, half) }
          printf("%llx\n", sum);
          for (unsigned n = 0; n < 1 << 20; n++) for (int step = -1; step < 2; step++) {
            unsigned bits = (n << 12) + step; float single; memcpy(&single, &bits, 4);
            ADD(_Float16, single) ADD(_Float16, single * (1 + step * 0x1p-40)) ADD(_Float16, single * (1 - step * 0x1p-60L))
          }
          printf("%llx\n", sum);
        }"#;
    let folder = Folder::with(&[("half.c", source)]);
    Target::X86_64.tool("gcc").current_dir(&folder.0).args(["half.c", "-o", "linux"]).succeeds();
    let expected = Target::X86_64.program(&folder.0.path().join("linux")).succeeds();
    for flags in ["-O0", "-O2 -mf16c"] {
        folder.compile("half.c", &format!("{GNU} {flags}"));
        assert_eq!(folder.link_and_run("half.o"), expected, "{flags}");
    }
}

#[test]
fn exceptions_cross_our_frames_and_gccs() {
    let shared = r#"#include <cstdio>
        struct Note { const char *text; ~Note() { std::printf("%s ", text); } };
        // Both compilers define this, with different frames.
        inline __attribute__((noinline)) double relay(void (*callee)(int), int x) {
          static int calls = 10; volatile double kept = ++calls - 10; Note note{"relay"}; double held = kept * 3; callee(x); return held;
        }
        double theirs(void (*)(int), int);"#;
    let peer = "#include \"shared.h\"\ndouble theirs(void (*callee)(int), int x) { Note note{\"gcc\"}; return relay(callee, x); }";
    let own = r#"#include "shared.h"
        #include <csetjmp>
        #include <stdexcept>
        static std::jmp_buf back;
        static void raise(int x) { if (x == 1) throw std::range_error("range"); if (x == 2) throw x; if (x == 3) std::longjmp(back, 5); }
        __attribute__((noinline)) static void last_thing(int x) { try { raise(x); } catch (int) { std::printf("inner "); } }
        int main(int count, char **) {
          volatile double source = count; double a = source * 2, b = source * 5;
          alignas(64) char aligned[8] = "kept"; char *sized = (char *)__builtin_alloca(count * 9000); asm volatile("" :: "r"(aligned), "r"(sized) : "memory");
          try { theirs(raise, 1); } catch (const std::runtime_error &error) { std::printf("%s %g %g %s\n", error.what(), a, b, aligned); }
          last_thing(2);
          std::printf("%g\n", relay(raise, 0));
          if (int got = setjmp(back)) return std::printf("%d\n", got), 0;
          last_thing(3);
        }"#;
    let folder = Folder::with(&[("shared.h", shared), ("peer.cpp", peer), ("own.cpp", own)]);
    folder.run("g++ -O1 -c peer.cpp");
    let expected = "relay gcc range 2 5 kept\ninner relay 6\n5\n";
    for (flags, inputs) in
        [("-O0 -g", "peer.o own.o"), ("-O2 -ffunction-sections -fdata-sections", "own.o peer.o -Wl,--gc-sections")]
    {
        folder.compile("own.cpp", &format!("{GNU} {flags}"));
        assert_eq!(folder.link_and_run(inputs), expected);
    }
    for (assembler, inputs) in ASSEMBLERS.into_iter().zip(["peer.o own.o", "own.o peer.o"]) {
        folder.compile_through(assembler, "own.cpp", &format!("{GNU} -O2 -g"));
        assert_eq!(folder.link_and_run(inputs), expected);
    }
}

/// clang's assembly for C++ has every kind of prologue, handlers with their tables, and comdats.
#[test]
fn exceptions_pass_through_frames_that_assembly_describes() {
    let shared = r#"#include <cstdio>
        struct Noisy { int n; ~Noisy() { std::printf("%d ", n); } };
        __attribute__((noinline)) inline double relay(void (*call)(int), int n) {
          Noisy noisy{n}; volatile double source = n; double kept = source * 1.5;
          char *room = (char *)__builtin_alloca(n * 5000); asm volatile("" :: "r"(room) : "memory");
          try { call(n); } catch (long) {}
          return kept;
        }
        double other(void (*call)(int));"#;
    let peer = "#include \"shared.h\"\ndouble other(void (*call)(int)) { return relay(call, 2); }";
    let own = r#"#include "shared.h"
        static void raise(int n) { volatile char large[600000]; large[n] = 1; if (n == 1) throw 1L; throw n; }
        int main() { double kept = relay(raise, 1); try { other(raise); } catch (int n) { std::printf("%g %d\n", kept, n); } }"#;
    let folder = Folder::with(&[("shared.h", shared), ("peer.cpp", peer), ("own.cpp", own)]);
    folder.run("g++ -O1 -c peer.cpp");
    for (compiler, inputs) in
        [(ASSEMBLERS[1], "own.o peer.o"), (ASSEMBLERS[1], "peer.o own.o"), ("gcc", "own.o peer.o")]
    {
        folder.run(&format!("{compiler} -O2 -S own.cpp"));
        let assembly = String::from_utf8(folder.read("own.s")).unwrap();
        fs::write(folder.0.path().join("own.ll"), as_module(Target::Windows, &assembly)).unwrap();
        folder.compile("own.ll", GNU);
        assert_eq!(folder.link_and_run(inputs), "1 2 1.5 2\n");
    }
}

#[test]
fn a_dll_exports_and_a_program_imports() {
    let library = "__declspec(dllexport) int table[3] = {1, 2, 3};
        __declspec(dllexport) int bump(int i) { return ++table[i]; }
        int secret(void) { return 0; }";
    let program = r#"#include <stdio.h>
        IMPORT extern int table[3]; IMPORT int bump(int);
        int (*volatile pointer)(int);
        int main(void) { pointer = bump; bump(1); pointer(2); printf("%d %d\n", table[1], table[2]); }"#;
    let folder = Folder::with(&[("library.c", library), ("main.c", program)]);
    folder.compile("library.c", &format!("{GNU} -O2"));
    folder.run("gcc -shared library.o -o library.dll -Wl,--out-implib,library.a");
    let exports = folder.run("llvm-readobj-19 --coff-exports library.dll");
    assert!(exports.contains("table") && exports.contains("bump") && !exports.contains("secret"), "{exports}");
    for (import, reached_by) in [("__declspec(dllimport)", "U __imp_table"), ("", "R .refptr.table")] {
        folder.compile("main.c", &format!("{GNU} -O2 -DIMPORT={import}"));
        assert!(folder.run("llvm-nm-19 main.o").contains(reached_by));
        assert_eq!(folder.link_and_run("main.o library.a"), "3 4\n");
    }
}

#[test]
fn the_platforms_runtime_is_called_as_it_expects() {
    let text = r#"#include <math.h>
        #include <stdio.h>
        #include <windows.h>
        __thread int own = 7; __thread char zeros[64] __attribute__((aligned(16)));
        volatile __int128 wide = (__int128)3 << 80; volatile __float128 quad = 1.5; volatile long double extended = 2.25;
        extern int absent __attribute__((weak)); extern void absent_function(void) __attribute__((weak));
        __attribute__((weak)) int fallback(void) { return 11; } __attribute__((weak)) int replaced(void) { return 0; }
        __attribute__((constructor(300))) static void second(void) { printf("b"); }
        __attribute__((constructor(200))) static void first(void) { printf("a"); }
        __attribute__((constructor)) static void third(void) { printf("c"); }
        __attribute__((constructor)) static void fourth(void) { printf("d "); }
        __attribute__((destructor)) static void last(void) { printf("z\n"); }
        __attribute__((noinline)) int fill(volatile char *bytes) { return bytes[0] = 1; }
        // The arguments must outlast the call that probes the frame.
        __attribute__((sysv_abi, noinline)) int system_v(int a, double b) { char bytes[20000]; return fill(bytes) + a + b; }
        __attribute__((preserve_most, noinline)) int rarely(int a) { char bytes[20000]; return fill(bytes) + a; }
        static DWORD WINAPI deep(void *count) { char fixed[200000], sized[(size_t)count]; return fill(fixed) + fill(sized) + own++ + zeros[5]; }
        int main(void) {
          DWORD got; own = 100; zeros[5] = 50;
          HANDLE thread = CreateThread(0, 0, deep, (void *)300000, 0, 0); WaitForSingleObject(thread, INFINITE); GetExitCodeThread(thread, &got);
          printf("%lu %d %d %d\n", got, own, system_v(2, 3), rarely(4));
          printf("%d %g %g %g %lld\n", (int)(wide / ((__int128)1 << 79)), (double)wide / 0x1p80, (double)(quad * quad), (double)sqrtl(extended), llround(extended * 1e10));
          printf("%d %d %d %d ", !&absent, !absent_function, fallback(), replaced());
        }"#;
    let folder = Folder::with(&[("main.c", text), ("strong.c", "int replaced(void) { return 12; }")]);
    folder.compile("strong.c", GNU);
    for (level, assembler) in [("-O0", None), ("-O2", None), ("-O0", Some(ASSEMBLERS[0])), ("-O2", Some(ASSEMBLERS[1]))]
    {
        let flags = format!("{GNU} {level} -fstack-protector-strong");
        match assembler {
            Some(assembler) => folder.compile_through(assembler, "main.c", &flags),
            None => folder.compile("main.c", &flags),
        }
        assert_eq!(
            folder.link_and_run("main.o strong.o -lssp"),
            "abcd 9 100 6 5\n6 3 2.25 1.5 22500000000\n1 1 11 12 z\n"
        );
    }
}

#[test]
fn vectorcall_agrees_with_clang() {
    let side = "typedef float V __attribute__((vector_size(16)));
        typedef struct { V a, b; } Pair; typedef struct { double a, b, c; } Three;
        Pair __vectorcall NAME(mixed)(int i, Pair p, V v, double d, long long l, float f, V w, int last) {
          return (Pair){p.b * (float)i + v * (float)d, p.a * (float)l + w * f + (float)last};
        }
        Three __vectorcall NAME(spread)(double x, int i, int j, int k, Three t, int l) { return (Three){t.c + x, t.b * i + j, t.a * k + l}; }
        double NAME(call)(__typeof__(NAME(mixed)) *mixed, __typeof__(NAME(spread)) *spread) {
          Pair p = mixed(2, (Pair){{1, 2, 3, 4}, {5, 6, 7, 8}}, (V){9, 10, 11, 12}, 3, 5, 7, (V){13, 14, 15, 16}, 17);
          Three t = spread(1, 2, 3, 4, (Three){5, 6, 7}, 8);
          return p.a[1] * 1e9 + p.b[3] * 1e6 + t.a * 1e4 + t.b * 100 + t.c;
        }
        void *NAME(functions)[] = {NAME(mixed), NAME(spread)};";
    let main = r#"#include <stdio.h>
        extern void *our_functions[], *their_functions[]; double our_call(void *, void *), their_call(void *, void *);
        int main(void) { printf("%.0f %.0f\n", our_call(their_functions[0], their_functions[1]), their_call(our_functions[0], our_functions[1])); }"#;
    let folder = Folder::with(&[("side.c", side), ("main.c", main)]);
    folder.run(&format!("clang-19 {GNU} -O1 -c -DNAME(x)=their_##x side.c -o theirs.o"));
    for level in ["-O0", "-O2"] {
        folder.compile("side.c", &format!("{GNU} {level} -DNAME(x)=our_##x"));
        folder.run("gcc main.c side.o theirs.o -o main.exe");
        assert_eq!(folder.program("main").succeeds().trim(), "42149081528 42149081528");
    }
}

#[test]
fn control_flow_guard_sees_every_indirect_call() {
    let text = r#"
        declare dllimport void @ExitProcess(i32)
        declare i32 @_setjmp(ptr) returns_twice
        @seen = external global i32
        @pointer = global ptr @twice
        define internal i32 @twice(i32 %x) { %y = add i32 %x, %x  ret i32 %y }
        define internal x86_64_sysvcc i32 @other(i32 %x) { ret i32 %x }
        define i32 @only_called(ptr %f) noinline { %y = tail call i32 %f(i32 5)  ret i32 %y }
        define void @start() sspreq {
          %slot = alloca ptr
          store volatile ptr @ExitProcess, ptr %slot
          store volatile ptr @other, ptr %slot
          call i32 @_setjmp(ptr null)
          %f = load volatile ptr, ptr @pointer
          %g = load volatile ptr, ptr %slot
          %a = call i32 %f(i32 1)
          %b = call i32 %f(i32 %a) "guard_nocf"
          %c = call x86_64_sysvcc i32 %g(i32 %b)
          %d = call i32 @only_called(ptr %f)
          %seen = load volatile i32, ptr @seen
          %sum = add i32 %c, %d
          %status = add i32 %sum, %seen
          call void @ExitProcess(i32 %status)
          ret void
        }
        !llvm.module.flags = !{!0}
        !0 = !{i32 2, !"cfguard", i32 2}"#;
    // A dispatch counts 20 and a check 100.
    let runtime = ".globl seen, __guard_dispatch_icall_fptr, __guard_check_icall_fptr, _setjmp, __security_cookie, __security_check_cookie
        dispatch: addl $20, seen(%rip); jmp *%rax
        check: addl $100, seen(%rip)
        _setjmp: ret
        __security_check_cookie: ud2
        .data
        seen: .long 0
        __security_cookie: .quad 0x1234
        __guard_dispatch_icall_fptr: .quad dispatch
        __guard_check_icall_fptr: .quad check\n";
    let folder = Folder::with(&[("main.ll", text), ("runtime.s", runtime)]);
    folder.run(&format!("clang-19 {MSVC} -c runtime.s -o runtime.o"));
    let kernel = folder.run("gcc -print-file-name=libkernel32.a");
    for (level, is_through_assembly) in [("-O0", false), ("-O1", false), ("-O1", true)] {
        let flags = format!("{MSVC} {level}");
        if is_through_assembly {
            folder.compile_through(&format!("clang-19 {MSVC}"), "main.ll", &flags);
        } else {
            folder.compile("main.ll", &flags);
        }
        let tables = folder.run("llvm-readobj-19 --sections --symbols main.o");
        for (name, size) in [(".gfids$y", 8), (".giats$y", 4), (".gljmp$y", 4)] {
            let section = tables.split("Section {").find(|section| section.contains(name)).unwrap();
            assert!(section.contains(&format!("RawDataSize: {size}\n")), "{section}");
        }
        assert!(tables.split("Symbol {").any(|symbol| symbol.contains("@feat.00") && symbol.contains("Value: 2048")));
        folder.run(&format!(
            "lld-link-19 /guard:cf /entry:start /subsystem:console /nodefaultlib main.o runtime.o {} /out:main.exe",
            kernel.trim()
        ));
        folder.program("main").fails_with(4 + 10 + 2 * 20 + 100);
    }
}
