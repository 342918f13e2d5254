//! The processors and features that LLVM 14 to 22 name on x86-64.

use super::{Features as F, NONE, Table, all};

const V2: F = all(&[F::SSE4_2, F::POPCNT, F::CX16]);
const V3: F = all(&[V2, F::AVX2, F::FMA, F::F16C, F::LZCNT, F::BMI, F::BMI2, F::MOVBE]);

pub const TABLE: Table = Table {
    processors: &[
        (
            NONE,
            "athlon athlon-4 athlon-fx athlon-mp athlon-tbird athlon-xp athlon64 c3 c3-2 generic geode i386 i486 \
            i586 i686 k6 k6-2 k6-3 k8 lakemont opteron pentium pentium-m pentium-mmx pentium2 pentium3 pentium3m \
            pentium4 pentium4m pentium_4 pentium_ii pentium_iii pentium_iii_no_xmm_regs pentium_m pentium_mmx \
            pentium_pro pentiumpro winchip-c6 winchip2 x86-64",
        ),
        (F::SSE3, "athlon64-sse3 k8-sse3 opteron-sse3 pentium_4_sse3 prescott yonah"),
        (all(&[F::SSE3, F::CX16]), "nocona"),
        (all(&[F::SSE3, F::CX16, F::POPCNT, F::LZCNT]), "amdfam10 barcelona"),
        (all(&[F::SSSE3, F::CX16]), "core2 core_2_duo_ssse3"),
        (all(&[F::SSSE3, F::CX16, F::MOVBE]), "atom bonnell"),
        (all(&[F::SSSE3, F::CX16, F::POPCNT, F::LZCNT]), "btver1"),
        (all(&[F::SSE4_1, F::CX16]), "core_2_duo_sse4_1 penryn"),
        (V2, "core_aes_pclmulqdq core_i7_sse4_2 corei7 nehalem westmere x86-64-v2"),
        (
            all(&[V2, F::MOVBE]),
            "atom_sse4_2 atom_sse4_2_movbe goldmont goldmont-plus goldmont_plus silvermont slm tremont",
        ),
        (all(&[V2, F::AVX]), "core_2nd_gen_avx corei7-avx sandybridge"),
        (all(&[V2, F::AVX, F::LZCNT]), "bdver1"),
        (all(&[V2, F::F16C]), "core-avx-i core_3rd_gen_avx ivybridge"),
        (all(&[V2, F::F16C, F::LZCNT, F::BMI, F::MOVBE]), "btver2"),
        (all(&[V2, F::F16C, F::LZCNT, F::BMI, F::FMA]), "bdver2 bdver3"),
        (
            V3,
            "alderlake arrowlake arrowlake-s arrowlake_s bdver4 broadwell clearwaterforest core-avx2 \
            core_4th_gen_avx core_4th_gen_avx_tsx core_5th_gen_avx core_5th_gen_avx_tsx gracemont grandridge \
            haswell lunarlake meteorlake pantherlake raptorlake sierraforest skylake wildcatlake x86-64-v3 \
            znver1 znver2 znver3",
        ),
        (
            all(&[V3, F::AVX512F]),
            "cannonlake cascadelake cooperlake diamondrapids emeraldrapids graniterapids graniterapids-d \
            graniterapids_d icelake-client icelake-server icelake_client icelake_server knl knm mic_avx512 \
            novalake rocketlake sapphirerapids skx skylake-avx512 skylake_avx512 tigerlake x86-64-v4 znver4 \
            znver5",
        ),
    ],
    features: &[
        ("sse3", F::SSE3, NONE),
        ("ssse3", F::SSSE3, F::SSE3),
        ("sse4.1", F::SSE4_1, F::SSSE3),
        ("sse4.2", F::SSE4_2, F::SSE4_1),
        ("avx", F::AVX, F::SSE4_2),
        ("avx2", F::AVX2, F::AVX),
        ("fma", F::FMA, F::AVX),
        ("f16c", F::F16C, F::AVX),
        ("avx512f", F::AVX512F, all(&[F::AVX2, F::FMA, F::F16C])),
        ("popcnt", F::POPCNT, NONE),
        ("lzcnt", F::LZCNT, NONE),
        ("bmi", F::BMI, NONE),
        ("bmi2", F::BMI2, NONE),
        ("cx16", F::CX16, NONE),
        ("movbe", F::MOVBE, NONE),
        ("retpoline-indirect-calls", F::THUNKED_CALLS, NONE),
        ("retpoline-indirect-branches", F::THUNKED_JUMPS, NONE),
        ("retpoline-external-thunk", F::EXTERNAL_THUNKS, F::THUNKED_CALLS),
        ("harden-sls-ret", F::FENCED_RETURNS, NONE),
        ("harden-sls-ijmp", F::FENCED_JUMPS, NONE),
        ("soft-float", F::SOFT_FLOAT, NONE),
    ],
    implying: &[
        (F::SSE3, "sse4a"),
        (all(&[F::THUNKED_CALLS, F::THUNKED_JUMPS]), "retpoline"),
        (F::AVX, "fma4 sm3 vpclmulqdq xop"),
        (F::AVX2, "avxifma avxneconvert avxvnni avxvnniint16 avxvnniint8 sha512 sm4 vaes"),
        (
            F::AVX512F,
            "amx-avx512 avx10.1 avx10.1-256 avx10.1-512 avx10.2 avx10.2-256 avx10.2-512 avx512bf16 avx512bitalg \
            avx512bw avx512cd avx512dq avx512er avx512fp16 avx512ifma avx512pf avx512vbmi avx512vbmi2 avx512vl \
            avx512vnni avx512vp2intersect avx512vpopcntdq",
        ),
    ],
    refused: "16bit-mode 32bit-mode lvi-cfi lvi-load-hardening seses tagged-globals x32",
    withdrawn: &[(F::NO_VECTOR_REGISTERS, "sse sse2"), (F::NO_FLOAT_STACK, "x87")],
    required: "64bit-mode",
    harmless: "3dnow 3dnowa 64bit adx aes allow-light-256-bit amx-bf16 amx-complex amx-fp16 amx-fp8 amx-int8 \
        amx-movrs amx-tf32 amx-tile amx-transpose branch-hint branchfusion ccmp cf cldemote clflushopt clwb \
        clzero cmov cmpccxadd crc32 cx8 egpr enqcmd ermsb evex512 false-deps-getmant false-deps-lzcnt-tzcnt \
        false-deps-mulc false-deps-mullq false-deps-perm false-deps-popcnt false-deps-range fast-11bytenop \
        fast-15bytenop fast-7bytenop fast-bextr fast-dpwssd fast-gather fast-hops fast-imm16 fast-lzcnt \
        fast-movbe fast-scalar-fsqrt fast-scalar-shift-masks fast-shld-rotate \
        fast-variable-crosslane-shuffle fast-variable-perlane-shuffle fast-vector-fsqrt \
        fast-vector-shift-masks faster-shift-than-shuffle fsgsbase fsrm fxsr gfni hreset idivl-to-divb \
        idivq-to-divl inline-asm-use-gpr32 invpcid kl lea-sp lea-uses-ag lwp macrofusion mmx movdir64b \
        movdiri movrs mpx mwaitx ndd nf no-bypass-delay no-bypass-delay-blend no-bypass-delay-mov \
        no-bypass-delay-shuffle nopl pad-short-functions pclmul pconfig pku ppx prefer-128-bit \
        prefer-256-bit prefer-legacy-setcc prefer-mask-registers prefer-movmsk-over-vtest prefer-no-gather \
        prefer-no-scatter prefetchi prefetchwt1 prfchw ptwrite push2pop2 raoint rdpid rdpru rdrnd rdseed rtm \
        sahf sbb-dep-breaking serialize sgx sha shstk slow-3ops-lea slow-incdec slow-lea slow-pmaddwd \
        slow-pmulld slow-pmullq slow-shld slow-two-mem-ops slow-unaligned-mem-16 slow-unaligned-mem-32 \
        sse-unaligned-mem tbm tsxldtrk tuning-fast-imm-vector-shift uintr use-aa use-glm-div-sqrt-costs \
        use-slm-arith-costs usermsr vzeroupper waitpkg wbnoinvd widekl xsave xsavec xsaveopt xsaves zu",
    detect,
};

#[cfg(target_arch = "x86_64")]
fn detect() -> Option<F> {
    use std::arch::is_x86_feature_detected as has;
    let found = [
        (has!("sse3"), F::SSE3),
        (has!("ssse3"), F::SSSE3),
        (has!("sse4.1"), F::SSE4_1),
        (has!("sse4.2"), F::SSE4_2),
        (has!("avx"), F::AVX),
        (has!("avx2"), F::AVX2),
        (has!("fma"), F::FMA),
        (has!("f16c"), F::F16C),
        (has!("avx512f"), F::AVX512F),
        (has!("popcnt"), F::POPCNT),
        (has!("lzcnt"), F::LZCNT),
        (has!("bmi1"), F::BMI),
        (has!("bmi2"), F::BMI2),
        (has!("cmpxchg16b"), F::CX16),
        (has!("movbe"), F::MOVBE),
    ];
    Some(found.into_iter().filter_map(|(is_there, feature)| is_there.then_some(feature)).collect())
}

#[cfg(not(target_arch = "x86_64"))]
fn detect() -> Option<F> {
    None
}
