#include <immintrin.h>

#define I(name) CHECK(_mm256_##name(A(__m256i), B(__m256i)))
#define SHIFT(name, lane) \
    CHECK(_mm256_##name##_##lane(A(__m256i), B(__m128i))) CHECK(_mm256_##name##i_##lane(A(__m256i), 5)) \
    CHECK(_mm256_##name##i_##lane(A(__m256i), B(int)))
#define F(name) CHECK(_mm256_##name##s(A(__m256), B(__m256))) CHECK(_mm256_##name##d(A(__m256d), B(__m256d)))
#define PS(name) CHECK(_mm256_##name(A(__m256)))
#define PD(name) CHECK(_mm256_##name(A(__m256d)))
/* Which of two NaNs an addition passes on is left open. */
#define SUM(name) \
    CHECK(_mm256_##name##s(_mm256_cvtepi32_ps(A(__m256i)), _mm256_cvtepi32_ps(B(__m256i)))) \
    CHECK(_mm256_##name##d(_mm256_cvtepi32_pd(A(__m128i)), _mm256_cvtepi32_pd(B(__m128i))))
#define COMPARE(number) CHECK(_mm_cmp_ss(A(__m128), B(__m128), number)) CHECK(_mm_cmp_sd(A(__m128d), B(__m128d), number))
#define BITS(name) CHECK(_##name##_u32(A(int), B(int))) CHECK(_##name##_u64(A(long), B(long)))
#define CARRY(name, type) CHECK(C(char) = name(C(char), A(type), B(type), &C(type) + 1), C(__m128i))

I(avg_epu8) I(avg_epu16) I(madd_epi16) I(mulhi_epi16) I(mulhi_epu16) I(sad_epu8) I(packs_epi16) I(packs_epi32)
I(packus_epi16) I(packus_epi32) I(hadd_epi16) I(hadds_epi16) I(hadd_epi32) I(hsub_epi16) I(hsubs_epi16) I(hsub_epi32)
I(sign_epi8) I(sign_epi16) I(sign_epi32) I(shuffle_epi8) I(maddubs_epi16) I(mulhrs_epi16) I(testz_si256) I(testc_si256)
I(sllv_epi32) I(sllv_epi64) I(srlv_epi32) I(srlv_epi64) I(srav_epi32) I(permutevar8x32_epi32) I(mul_epu32)
SHIFT(sll, epi16) SHIFT(sll, epi32) SHIFT(sll, epi64) SHIFT(srl, epi16) SHIFT(srl, epi32) SHIFT(srl, epi64)
SHIFT(sra, epi16) SHIFT(sra, epi32)
F(min_p) F(max_p) SUM(hadd_p) SUM(hsub_p) SUM(addsub_p)
PS(rcp_ps) PS(rsqrt_ps) PS(ceil_ps) PS(movemask_ps) PS(cvtps_epi32) PS(cvttps_epi32)
PD(floor_pd) PD(movemask_pd) PD(cvtpd_epi32) PD(cvttpd_epi32) PD(cvtpd_ps)
COMPARE(8) COMPARE(9) COMPARE(10) COMPARE(11) COMPARE(12) COMPARE(13) COMPARE(14) COMPARE(15) COMPARE(17) COMPARE(30)
BITS(pdep) BITS(pext) BITS(bzhi) BITS(_bextr)
CARRY(_addcarry_u32, unsigned) CARRY(_addcarry_u64, unsigned long long)
CARRY(_subborrow_u32, unsigned) CARRY(_subborrow_u64, unsigned long long)
CHECK(_mm256_zeroupper(), _mm256_movemask_epi8(A(__m256i))) CHECK(_mm256_blendv_epi8(A(__m256i), B(__m256i), C(__m256i)))
CHECK(_mm256_blendv_ps(A(__m256), B(__m256), C(__m256))) CHECK(_mm256_permutevar8x32_ps(A(__m256), B(__m256i)))
CHECK(_mm256_lddqu_si256((void *)(bytes[0] + 3))) CHECK(_mm_lddqu_si128((void *)(bytes[0] + 3)))
CHECK(_mm_insert_ps(A(__m128), B(__m128), 0x94)) CHECK(_mm256_cvtps_ph(A(__m256), 0)) CHECK(_mm_cvtps_ph(A(__m128), 3))
CHECK(_xgetbv(0)) CHECK(__rdtsc() > 0)

/* Whole numbers, so that no NaN meets another. */
#define WHOLE(x) _mm256_cvtepi32_ps(x(__m256i))
#define WHOLE_D(x) _mm256_cvtepi32_pd(x(__m128i))
#define FUSED(name) \
    CHECK(_mm256_##name##_ps(WHOLE(A), WHOLE(B), WHOLE(C))) CHECK(_mm256_##name##_pd(WHOLE_D(A), WHOLE_D(B), WHOLE_D(C))) \
    CHECK(_mm_##name##_ps(_mm_cvtepi32_ps(A(__m128i)), _mm_cvtepi32_ps(B(__m128i)), _mm_cvtepi32_ps(C(__m128i))))
#define STRING(name) CHECK(_mm_cmpistr##name(A(__m128i), B(__m128i), 0x44)) \
    CHECK(_mm_cmpestr##name(A(__m128i), C(char) % 20, B(__m128i), 7, 0x05))
#define FEW(bits) (B(__m##bits##i) & 0x300000003)
#define FEW_LONG(bits) (B(__m##bits##i) & 3)

FUSED(fmadd) FUSED(fmsub) FUSED(fnmadd) FUSED(fnmsub) FUSED(fmaddsub) FUSED(fmsubadd)
CHECK(__builtin_fma(A(int), -(double)B(int), C(long))) CHECK(__builtin_fmaf(A(int), B(int), -(float)C(long)))
STRING(i) STRING(m) STRING(a) STRING(c) STRING(o) STRING(s) STRING(z)
I(testnzc_si256) I(mul_epi32) I(mullo_epi32) I(unpacklo_epi8) I(unpackhi_epi32) I(max_epu16) I(cmpgt_epi64)
CHECK(_mm256_testz_ps(A(__m256), B(__m256))) CHECK(_mm_testnzc_pd(A(__m128d), B(__m128d)))
CHECK(_mm256_permutevar_ps(A(__m256), B(__m256i))) CHECK(_mm256_mpsadbw_epu8(A(__m256i), B(__m256i), 0x1d))
CHECK(_mm256_shuffle_pd(A(__m256d), B(__m256d), 9)) CHECK(_mm256_permute4x64_epi64(A(__m256i), 0x93))
CHECK(_mm256_permute2x128_si256(A(__m256i), B(__m256i), 0x21)) CHECK(_mm256_alignr_epi8(A(__m256i), B(__m256i), 5))
CHECK(_mm256_blend_epi32(A(__m256i), B(__m256i), 0x65)) CHECK(_mm256_cmp_ps(A(__m256), B(__m256), 28))
CHECK(_mm256_cvtepi8_epi64(A(__m128i))) CHECK(_mm256_set1_epi16(A(short))) CHECK(_mm256_zextsi128_si256(A(__m128i)))
CHECK(_mm256_cvtph_ps(A(__m128i) & 0x3fff3fff3fff3fff))
CHECK(_mm256_i32gather_epi32((int *)bytes[0], FEW(256), 4)) CHECK(_mm256_i64gather_ps((float *)bytes[0], FEW_LONG(256), 8))
CHECK(_mm256_mask_i32gather_pd(A(__m256d), (double *)bytes[1], FEW(128), C(__m256d), 2))
CHECK(_mm256_maskload_epi32((int *)bytes[0], B(__m256i))) CHECK(_mm_maskload_pd((double *)bytes[0], B(__m128i)))
CHECK(_mm256_maskstore_ps((float *)bytes[0], B(__m256i), C(__m256)), A(__m256i))
/* Each half picks other lanes from its two sources. */
CHECK(__builtin_shufflevector(A(__v16hi), A(__v16hi), 10, 11, 0, 1, 6, 7, 12, 13, 2, 3, 8, 9, 14, 15, 4, 5))
