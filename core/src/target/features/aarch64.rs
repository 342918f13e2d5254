//! The processors and features that LLVM 14 to 22 name on AArch64.

use super::{Features as F, NONE, Table, all};

const V8_4: F = all(&[F::LSE, F::LSE2]);

pub const TABLE: Table = Table {
    processors: &[
        (
            NONE,
            "apple-a10 apple-a7 apple-a8 apple-a9 cortex-a34 cortex-a35 cortex-a53 cortex-a57 cortex-a72 \
            cortex-a73 cyclone exynos-m3 falkor generic kryo thunderx thunderxt81 thunderxt83 thunderxt88",
        ),
        (F::LSE, "thunderx2t99 thunderx3t110"),
        (
            all(&[F::LSE, F::FULL_FP16]),
            "a64fx apple-a11 apple-a12 apple-s4 apple-s5 carmel cortex-a55 cortex-a65 cortex-a65ae cortex-a75 \
            cortex-a76 cortex-a76ae cortex-a77 cortex-a78 cortex-a78ae cortex-a78c cortex-r82 cortex-r82ae \
            cortex-x1 exynos-m4 exynos-m5 neoverse-e1 neoverse-n1 tsv110",
        ),
        (V8_4, "saphira"),
        (
            all(&[V8_4, F::FULL_FP16]),
            "ampere1 ampere1a ampere1b ampere1c apple-a13 apple-a14 apple-a15 apple-a16 apple-a17 apple-a18 \
            apple-a19 apple-latest apple-m1 apple-m2 apple-m3 apple-m4 apple-m5 apple-s10 apple-s6 apple-s7 \
            apple-s8 apple-s9 c1-nano c1-premium c1-pro c1-ultra cobalt-100 cortex-a320 cortex-a510 cortex-a520 \
            cortex-a520ae cortex-a710 cortex-a715 cortex-a720 cortex-a720ae cortex-a725 cortex-x1c cortex-x2 \
            cortex-x3 cortex-x4 cortex-x925 fujitsu-monaka gb10 grace neoverse-512tvb neoverse-n2 neoverse-n3 \
            neoverse-v1 neoverse-v2 neoverse-v3 neoverse-v3ae olympus oryon-1",
        ),
    ],
    features: &[
        ("lse", F::LSE, NONE),
        ("lse2", F::LSE2, NONE),
        ("fullfp16", F::FULL_FP16, NONE),
        ("outline-atomics", F::OUTLINE_ATOMICS, NONE),
        ("fix-cortex-a53-835769", F::FIX_CORTEX_A53, NONE),
        ("harden-sls-retbr", F::FENCED_RETURNS, NONE),
        ("tpidr-el1", F::THREAD_POINTER_EL1, NONE),
        ("tpidr-el2", F::THREAD_POINTER_EL2, NONE),
        ("tpidr-el3", F::THREAD_POINTER_EL3, NONE),
        ("tpidrro-el0", F::THREAD_POINTER_READ_ONLY, NONE),
    ],
    implying: &[
        (
            F::NAMES_REGISTERS,
            "call-saved-x10 call-saved-x11 call-saved-x12 call-saved-x13 call-saved-x14 call-saved-x15 call-saved-x18 \
             call-saved-x8 call-saved-x9 reserve-x1 reserve-x10 reserve-x11 reserve-x12 reserve-x13 reserve-x14 \
             reserve-x15 reserve-x2 reserve-x20 reserve-x21 reserve-x22 reserve-x23 reserve-x24 reserve-x25 \
             reserve-x26 reserve-x27 reserve-x28 reserve-x3 reserve-x4 reserve-x5 reserve-x6 reserve-x7 reserve-x9",
        ),
        (F::LSE, "d128 lse128 v8.1a v8.2a v8.3a v8r"),
        (V8_4, "v8.4a v8.5a v8.6a v8.7a v8.8a v8.9a v9a v9.1a v9.2a v9.3a v9.4a v9.5a v9.6a"),
        (all(&[V8_4, F::FULL_FP16]), "oryon-1 v9.7a"),
        (
            F::FULL_FP16,
            "f16f32dot f16f32mm f16mm f32mm f64mm fp16fml sme-fa64 sve sve-b16mm sve-f16f32mm sve2 sve2-aes \
            sve2-bitperm sve2-sha3 sve2-sm4 sve2p1 sve2p2 sve2p3",
        ),
    ],
    refused: "execute-only harden-sls-blr strict-align tagged-globals",
    // Our scalar code uses some of Advanced SIMD too, so the two go together.
    withdrawn: &[(F::NO_VECTOR_REGISTERS, "fp-armv8 neon")],
    required: "v8a",
    harmless: "a320 a35 a510 a520 a520ae a53 a55 a57 a64fx a65 a710 a715 a72 a720 a720ae a73 a75 a76 a77 a78 a78ae \
        a78c addr-lsl-fast addr-lsl-slow-14 aes aggressive-fma aggressive-interleaving all \
        alternate-sextload-cvt-f32-pattern altnzcv alu-lsl-fast am ampere1 ampere1a ampere1b ampere1c amvs \
        apple-a10 apple-a11 apple-a12 apple-a13 apple-a14 apple-a15 apple-a16 apple-a17 apple-a7 \
        apple-a7-sysreg apple-m4 apple-m5 arith-bcc-fusion arith-cbz-fusion ascend-store-address \
        avoid-ldapur b16b16 balance-fp-ops bf16 brbe bti btie c1-nano c1-premium c1-pro c1-ultra carmel ccdp \
        ccidx ccpp chk clrbhb cmh cmp-bcc-fusion cmpbr complxnum CONTEXTIDREL2 cortex-a725 cortex-r82 \
        cortex-r82ae cortex-x1 cortex-x2 cortex-x3 cortex-x4 cortex-x925 cpa crc crypto cssc \
        custom-cheap-as-move disable-fast-inc-vl disable-latency-sched-heuristic disable-ldp \
        disable-maximize-scalable-bandwidth disable-stp disable-unpredicated-ld-st-lower dit dotprod ecv \
        el2vmsa el3 enable-select-opt ete exynos-cheap-as-move exynosm3 exynosm4 f8f16mm f8f32mm falkor \
        faminmax fgt flagm fmv force-32bit-jump-tables fp8 fp8dot2 fp8dot4 fp8fma fpac fprcvt fptoint \
        fujitsu-monaka fuse-address fuse-addsub-2reg-const1 fuse-adrp-add fuse-aes fuse-arith-logic \
        fuse-crypto-eor fuse-csel fuse-cset fuse-literals gcie gcs harden-sls-nocomdat hbc hcx i8mm ite \
        jsconv kryo ldapr ldp-aligned-only lor ls64 lscp lsfe lsl-fast lsui lut max-interleave-factor-4 mec \
        mops mops-go mpam mpamv2 mte mtetc neoverse512tvb neoversee1 neoversen1 neoversen2 neoversen3 \
        neoversev1 neoversev2 neoversev3 neoversev3AE nmi no-bti-at-return-twice no-neg-immediates \
        no-sve-fp-ld1r no-zcz-fp no-zcz-fpr64 nv occmo olympus pan pan-rwv pauth pauth-lr pcdphint perfmon \
        poe2 pops predictable-select-expensive predres prfm-slc-target rand ras rasv2 rcpc rcpc-immo rcpc3 \
        rdm reserve-lr-for-ra reserve-x18 reserve-x30 rme saphira sb sel2 sha2 sha3 slow-misaligned-128store \
        slow-paired-128 slow-strqro-store sm4 sme sme-b16b16 sme-f16f16 sme-f64 sme-f64f64 sme-f8f16 \
        sme-f8f32 sme-i16i64 sme-i64 sme-lutv2 sme-mop4 sme-tmop sme2 sme2p1 sme2p2 sme2p3 spe spe-eef \
        specres2 specrestrict ssbs ssve-aes ssve-bitperm ssve-fexpa ssve-fp8dot2 ssve-fp8dot4 ssve-fp8fma \
        store-pair-suppress stp-aligned-only streaming-sve sve-aes sve-aes2 sve-b16b16 sve-bfscale \
        sve-bitperm sve-sha3 sve-sm4 tev the thunderx thunderx2t99 thunderx3t110 thunderxt81 thunderxt83 \
        thunderxt88 tlb-rmi tlbid tlbiw tme tracev8.4 trbe tsv110 uaops use-experimental-zeroing-pseudos \
        use-fixed-over-scalable-if-equal-cost use-postra-scheduler use-reciprocal-square-root \
        use-scalar-inc-vl use-wzr-to-vec-move  vh wfxt xs zcm zcm-fpr128 zcm-fpr32 zcm-fpr64 zcm-gpr32 \
        zcm-gpr64 zcz zcz-fp zcz-fp-workaround zcz-fpr128 zcz-gp zcz-gpr32 zcz-gpr64",
    detect,
};

#[cfg(target_arch = "aarch64")]
fn detect() -> Option<F> {
    use std::arch::is_aarch64_feature_detected as has;
    let found = [(has!("lse"), F::LSE), (has!("lse2"), F::LSE2), (has!("fp16"), F::FULL_FP16)];
    Some(found.into_iter().filter_map(|(is_there, feature)| is_there.then_some(feature)).collect())
}

#[cfg(not(target_arch = "aarch64"))]
fn detect() -> Option<F> {
    None
}
