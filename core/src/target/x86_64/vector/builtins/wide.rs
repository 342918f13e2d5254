//! The AVX builtins that do the same to each 128 bits of their operands, done 128 bits at a time.
//!
//! Legalization then fuses each two shares into one 256-bit instruction, where the function may use that.

use iced_x86::Code::*;

use super::super::avx::is_available;
use super::{Lowering, lower_narrow, table};
use crate::codegen::legalize::{Legalizer, Values};
use crate::ir::{Opcode, Type, Value};

/// Each name, and the builtin that does one register's share.
pub const BUILTINS: &[(&str, &str)] = &[
    ("avx.min.ps.256", "sse.min.ps"),
    ("avx.max.ps.256", "sse.max.ps"),
    ("avx.cmp.ps.256", "sse.cmp.ps"),
    ("avx.movmsk.ps.256", "sse.movmsk.ps"),
    ("avx.hadd.ps.256", "sse3.hadd.ps"),
    ("avx.hsub.ps.256", "sse3.hsub.ps"),
    ("avx.addsub.ps.256", "sse3.addsub.ps"),
    ("avx.round.ps.256", "sse41.round.ps"),
    ("avx.blendv.ps.256", "sse41.blendvps"),
    ("avx.min.pd.256", "sse2.min.pd"),
    ("avx.max.pd.256", "sse2.max.pd"),
    ("avx.cmp.pd.256", "sse2.cmp.pd"),
    ("avx.movmsk.pd.256", "sse2.movmsk.pd"),
    ("avx.hadd.pd.256", "sse3.hadd.pd"),
    ("avx.hsub.pd.256", "sse3.hsub.pd"),
    ("avx.addsub.pd.256", "sse3.addsub.pd"),
    ("avx.round.pd.256", "sse41.round.pd"),
    ("avx.blendv.pd.256", "sse41.blendvpd"),
    ("avx.rcp.ps.256", "sse.rcp.ps"),
    ("avx.rsqrt.ps.256", "sse.rsqrt.ps"),
    ("avx.dp.ps.256", "sse41.dpps"),
    ("avx.cvt.ps2dq.256", "sse2.cvtps2dq"),
    ("avx.cvtt.ps2dq.256", "sse2.cvttps2dq"),
    ("avx.cvt.pd2dq.256", "sse2.cvtpd2dq"),
    ("avx.cvtt.pd2dq.256", "sse2.cvttpd2dq"),
    ("avx.cvt.pd2.ps.256", "sse2.cvtpd2ps"),
    ("vcvtps2ph.256", "vcvtps2ph.128"),
    ("avx.ptestz.256", "sse41.ptestz"),
    ("avx.ptestc.256", "sse41.ptestc"),
    ("avx2.pmovmskb", "sse2.pmovmskb.128"),
    ("avx2.packssdw", "sse2.packssdw.128"),
    ("avx2.packsswb", "sse2.packsswb.128"),
    ("avx2.packuswb", "sse2.packuswb.128"),
    ("avx2.pavg.b", "sse2.pavg.b"),
    ("avx2.pavg.w", "sse2.pavg.w"),
    ("avx2.pmadd.wd", "sse2.pmadd.wd"),
    ("avx2.pmulh.w", "sse2.pmulh.w"),
    ("avx2.pmulhu.w", "sse2.pmulhu.w"),
    ("avx2.psad.bw", "sse2.psad.bw"),
    ("avx2.psll.w", "sse2.psll.w"),
    ("avx2.pslli.w", "sse2.pslli.w"),
    ("avx2.psll.d", "sse2.psll.d"),
    ("avx2.pslli.d", "sse2.pslli.d"),
    ("avx2.psll.q", "sse2.psll.q"),
    ("avx2.pslli.q", "sse2.pslli.q"),
    ("avx2.psrl.w", "sse2.psrl.w"),
    ("avx2.psrli.w", "sse2.psrli.w"),
    ("avx2.psrl.d", "sse2.psrl.d"),
    ("avx2.psrli.d", "sse2.psrli.d"),
    ("avx2.psrl.q", "sse2.psrl.q"),
    ("avx2.psrli.q", "sse2.psrli.q"),
    ("avx2.psra.w", "sse2.psra.w"),
    ("avx2.psrai.w", "sse2.psrai.w"),
    ("avx2.psra.d", "sse2.psra.d"),
    ("avx2.psrai.d", "sse2.psrai.d"),
    ("avx2.phadd.w", "ssse3.phadd.w.128"),
    ("avx2.phadd.sw", "ssse3.phadd.sw.128"),
    ("avx2.phadd.d", "ssse3.phadd.d.128"),
    ("avx2.phsub.w", "ssse3.phsub.w.128"),
    ("avx2.phsub.sw", "ssse3.phsub.sw.128"),
    ("avx2.phsub.d", "ssse3.phsub.d.128"),
    ("avx2.psign.b", "ssse3.psign.b.128"),
    ("avx2.psign.w", "ssse3.psign.w.128"),
    ("avx2.psign.d", "ssse3.psign.d.128"),
    ("avx2.pshuf.b", "ssse3.pshuf.b.128"),
    ("avx2.pmadd.ub.sw", "ssse3.pmadd.ub.sw.128"),
    ("avx2.pmul.hr.sw", "ssse3.pmul.hr.sw.128"),
    ("avx2.packusdw", "sse41.packusdw"),
    ("avx2.pblendvb", "sse41.pblendvb"),
    ("avx2.psllv.d.256", "avx2.psllv.d"),
    ("avx2.psllv.q.256", "avx2.psllv.q"),
    ("avx2.psrlv.d.256", "avx2.psrlv.d"),
    ("avx2.psrlv.q.256", "avx2.psrlv.q"),
    ("avx2.psrav.d.256", "avx2.psrav.d"),
    ("pclmulqdq.256", "pclmulqdq"),
    ("aesni.aesenc.256", "aesni.aesenc"),
    ("aesni.aesenclast.256", "aesni.aesenclast"),
    ("aesni.aesdec.256", "aesni.aesdec"),
    ("aesni.aesdeclast.256", "aesni.aesdeclast"),
    ("avx512.pternlog.d.256", "avx512.pternlog.d.128"),
    ("avx512.pternlog.q.256", "avx512.pternlog.q.128"),
    ("pclmulqdq.512", "pclmulqdq"),
    ("aesni.aesenc.512", "aesni.aesenc"),
    ("aesni.aesenclast.512", "aesni.aesenclast"),
    ("aesni.aesdec.512", "aesni.aesdec"),
    ("aesni.aesdeclast.512", "aesni.aesdeclast"),
    ("avx512.pternlog.d.512", "avx512.pternlog.d.128"),
    ("avx512.pternlog.q.512", "avx512.pternlog.q.128"),
    ("avx512.pshuf.b.512", "ssse3.pshuf.b.128"),
    ("avx512.psad.bw.512", "sse2.psad.bw"),
    ("avx512.pmaddubs.w.512", "ssse3.pmadd.ub.sw.128"),
    ("avx512.pmaddw.d.512", "sse2.pmadd.wd"),
];

/// `narrow` is the place of one register's builtin in its table.
pub fn lower(code: &mut Legalizer, narrow: usize, ty: Type, operands: &[Value]) -> Option<Value> {
    let (_, signature, lowering) = table::BUILTINS[narrow];
    let (share, first) = (signature[0], code.type_of(*operands.first()?));
    let count = first.lanes() / signature[1].lanes();
    if !matches!(count, 2 | 4) {
        return None;
    }
    // Counts and immediates are the same for every register.
    let is_split = |ty: Type| ty.is_vector() && ty.bits() * ty.lanes() == 128 * count;
    let mut shares = vec![Values::new(); count as usize];
    for &operand in operands {
        let registers = if is_split(code.type_of(operand)) {
            code.parts(operand)
        } else {
            Values::from_elem(operand, count as usize)
        };
        shares.iter_mut().zip(registers).for_each(|(share, register)| share.push(register));
    }
    let results: Values =
        shares.iter().map(|operands| lower_narrow(code, narrow, share, operands)).collect::<Option<_>>()?;
    match results[..] {
        _ if share.is_vector() && ty == share.lane().vector(share.lanes() * count) => Some(code.assemble(ty, &results)),
        // A conversion to narrower lanes fills half a register.
        [low, high] if ty == share && ty.is_vector() => {
            let half = ty.lanes() / 2;
            let picks: Vec<u32> = (0..half).chain(ty.lanes()..ty.lanes() + half).collect();
            Some(code.shuffle(low, high, &picks))
        }
        [low, high] if ty == share && matches!(lowering, Lowering::Test { .. }) => {
            Some(code.binary(Opcode::And, low, high))
        }
        // One bit for each lane.
        [low, high] if ty == share => {
            let high = code.binary_with(Opcode::ShiftLeft, high, signature[1].lanes());
            Some(code.binary(Opcode::Or, low, high))
        }
        _ => None,
    }
}

pub fn whole_of(code: &mut Legalizer, vector: Value) -> Value {
    let parts = code.parts(vector);
    code.whole(parts[0], parts[1])
}

/// The builtins that gather both halves of their one operand into a narrower result.
pub fn across_halves(code: &mut Legalizer, name: &str, ty: Type, operands: &[Value]) -> Option<Value> {
    let instruction = match name {
        "avx2.pmovmskb" => VEX_Vpmovmskb_r32_ymm,
        "avx.movmsk.ps.256" => VEX_Vmovmskps_r32_ymm,
        "avx.movmsk.pd.256" => VEX_Vmovmskpd_r32_ymm,
        "avx.cvt.pd2dq.256" => VEX_Vcvtpd2dq_xmm_ymmm256,
        "avx.cvtt.pd2dq.256" => VEX_Vcvttpd2dq_xmm_ymmm256,
        "avx.cvt.pd2.ps.256" => VEX_Vcvtpd2ps_xmm_ymmm256,
        _ => return None,
    };
    let is_narrower = !ty.is_vector() || ty.bytes() == 16;
    (is_available(code, instruction) && is_narrower && code.type_of(operands[0]).bytes() == 32).then(|| {
        let whole = whole_of(code, operands[0]);
        code.avx(ty, instruction, &[whole])
    })
}
