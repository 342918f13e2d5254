#include <arm_acle.h>
#include <arm_neon.h>

#define ONE(name, type) CHECK(name(A(type##_t)))
#define TWO(name, type) CHECK(name(A(type##_t), B(type##_t)))
#define BY(name, type) CHECK(name(A(type##_t), 3))
#define SIGNED(form, name) form(v##name##_s16, int16x4) form(v##name##q_s32, int32x4)
#define BOTH(form, name) SIGNED(form, name) form(v##name##q_u8, uint8x16) form(v##name##_u32, uint32x2)
#define FLOATS(form, name) form(v##name##_f32, float32x2) form(v##name##q_f32, float32x4) form(v##name##q_f64, float64x2)
#define NARROW(form, name) form(v##name##_s16, int16x8) form(v##name##_s64, int64x2)
#define SHIFT(name) SIGNED(TWO, name) CHECK(v##name##q_u8(A(uint8x16_t), B(int8x16_t))) TWO(v##name##_s64, int64x1)
#define CONVERT(name) ONE(v##name##q_s32_f32, float32x4) ONE(v##name##q_u64_f64, float64x2) ONE(v##name##s_s32_f32, float32)
#define MEMORY(count, suffix) \
    CHECK(vld##count##q_u8##suffix(bytes[0])) CHECK(vld##count##_u16##suffix(&A(uint16_t))) \
    CHECK(vst##count##q_u32##suffix(&B(uint32_t), vld##count##q_u32##suffix(&A(uint32_t))), B(uint8x16x4_t))
#define LANES(count) \
    CHECK(vld##count##q_dup_u16(&A(uint16_t))) CHECK(vld##count##_dup_u64(&A(uint64_t))) \
    CHECK(vld##count##_lane_u8(bytes[1], A(uint8x8x##count##_t), 5)) \
    CHECK(vld##count##q_lane_f32(&B(float), A(float32x4x##count##_t), 3)) \
    CHECK(({ vst##count##q_lane_u16(&B(uint16_t), A(uint16x8x##count##_t), 6); }), B(uint8x16_t))
#define BY_LANE(name) \
    CHECK(v##name##q_lane_s16(A(int16x8_t), B(int16x4_t), 2)) CHECK(v##name##_laneq_s32(A(int32x2_t), B(int32x4_t), 3))

BOTH(TWO, hadd) BOTH(TWO, rhadd) BOTH(TWO, hsub) BOTH(TWO, qadd) BOTH(TWO, qsub) BOTH(TWO, max) BOTH(TWO, min)
BOTH(TWO, abd) BOTH(TWO, padd) BOTH(TWO, pmax) BOTH(TWO, pmin) BOTH(TWO, ceq) BOTH(TWO, cgt) BOTH(TWO, tst)
BOTH(TWO, zip1) BOTH(TWO, uzp2) BOTH(TWO, trn1)
BOTH(ONE, addv) BOTH(ONE, maxv) BOTH(ONE, minv) BOTH(ONE, addlv) BOTH(ONE, paddl) BOTH(ONE, clz) BOTH(ONE, rev64)
SIGNED(TWO, qdmulh) SIGNED(TWO, qrdmulh)
SIGNED(ONE, abs) SIGNED(ONE, qabs) SIGNED(ONE, qneg) SIGNED(ONE, cls)
FLOATS(TWO, max) FLOATS(TWO, min) FLOATS(TWO, maxnm) FLOATS(TWO, minnm) FLOATS(TWO, abd) FLOATS(TWO, mulx)
FLOATS(TWO, cage) FLOATS(TWO, calt) FLOATS(TWO, recps) FLOATS(TWO, rsqrts) FLOATS(TWO, padd) FLOATS(TWO, pmax)
FLOATS(TWO, pmin) FLOATS(TWO, pmaxnm) FLOATS(TWO, pminnm)
FLOATS(ONE, recpe) FLOATS(ONE, rsqrte) FLOATS(ONE, addv) FLOATS(ONE, maxv) FLOATS(ONE, minv) FLOATS(ONE, maxnmv)
FLOATS(ONE, minnmv) FLOATS(ONE, rndn) FLOATS(ONE, sqrt)
NARROW(ONE, qmovn) NARROW(ONE, qmovun) NARROW(ONE, movn)
NARROW(TWO, raddhn) NARROW(TWO, rsubhn) NARROW(TWO, addhn)
NARROW(BY, shrn_n) NARROW(BY, rshrn_n) NARROW(BY, qshrn_n) NARROW(BY, qrshrn_n) NARROW(BY, qshrun_n)
NARROW(BY, qrshrun_n)
SHIFT(shl) SHIFT(qshl) SHIFT(rshl) SHIFT(qrshl)
CONVERT(cvt) CONVERT(cvtn) CONVERT(cvta) CONVERT(cvtm) CONVERT(cvtp)
MEMORY(2, ) MEMORY(3, ) MEMORY(4, ) MEMORY(1, _x2) MEMORY(1, _x3) MEMORY(1, _x4)
LANES(2) LANES(3) LANES(4) BY_LANE(qdmulh) BY_LANE(qrdmulh)
TWO(vmull_u8, uint8x8) TWO(vmull_s32, int32x2) TWO(vmull_high_s16, int16x8) TWO(vqdmull_s16, int16x4) TWO(vabdl_u8, uint8x8)
TWO(vmull_p8, poly8x8) TWO(vmulq_p8, poly8x16) TWO(vmull_p64, poly64) TWO(vqaddd_s64, int64) TWO(vpaddq_u64, uint64x2)
ONE(vqmovn_u32, uint32x4) ONE(vaddvq_u64, uint64x2) ONE(vcntq_u8, uint8x16) ONE(vrbitq_u8, uint8x16)
BY(vqshrn_n_u16, uint16x8) BY(vqrshrn_n_u32, uint32x4) BY(vrshrq_n_u16, uint16x8) BY(vqshlq_n_s32, int32x4)
CHECK(vsliq_n_u32(A(uint32x4_t), B(uint32x4_t), 7)) CHECK(vsri_n_u8(A(uint8x8_t), B(uint8x8_t), 8))
CHECK(vextq_u8(A(uint8x16_t), B(uint8x16_t), 5)) CHECK(vbslq_u8(A(uint8x16_t), B(uint8x16_t), C(uint8x16_t)))
CHECK(vpadalq_u8(A(uint16x8_t), B(uint8x16_t))) CHECK(vmlal_u16(A(uint32x4_t), B(uint16x4_t), C(uint16x4_t)))
TWO(vqtbl1q_u8, uint8x16) TWO(vtbl1_u8, uint8x8) CHECK(vtbl3_u8(A(uint8x8x3_t), B(uint8x8_t)))
CHECK(vqtbl3q_u8(A(uint8x16x3_t), B(uint8x16_t))) CHECK(vqtbl4q_u8(A(uint8x16x4_t), B(uint8x16_t)))
CHECK(vqtbx1q_u8(C(uint8x16_t), A(uint8x16_t), B(uint8x16_t))) CHECK(vqtbx2_u8(C(uint8x8_t), A(uint8x16x2_t), B(uint8x8_t)))
CHECK(vst3q_u8(bytes[1], A(uint8x16x3_t)), B(uint8x16x4_t)) CHECK(vst2_u16(&B(uint16_t), A(uint16x4x2_t)), B(uint8x16x2_t))
TWO(vaeseq_u8, uint8x16) TWO(vaesdq_u8, uint8x16) ONE(vaesmcq_u8, uint8x16) ONE(vaesimcq_u8, uint8x16)
TWO(__crc32b, uint32) TWO(__crc32h, uint32) TWO(__crc32w, uint32) TWO(__crc32d, uint64)
TWO(__crc32cb, uint32) TWO(__crc32ch, uint32) TWO(__crc32cw, uint32) TWO(__crc32cd, uint64)
