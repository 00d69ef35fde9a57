// The kernel for CPUs with AVX-512 and VPCLMULQDQ: Ice Lake, Zen 4 and later.
#include "kernels/follower.hpp"

namespace rocerx::kernels {
namespace {

struct Avx512 {
    using Vector = __m512i;

    static Vector load(const Vector* from) { return _mm512_loadu_si512(from); }
    static void stream(Vector* to, Vector bytes) { _mm512_stream_si512(to, bytes); }

    static bool is_zero(Vector bytes) {
        const __mmask16 set = _mm512_test_epi32_mask(bytes, bytes);
        return _mm512_kortestz(set, set);
    }

    static void copy_part(std::uint8_t* to, const std::uint8_t* from, std::size_t begin, std::size_t end) {
        _mm512_mask_storeu_epi8(to, _bzhi_u64(~0ULL << begin, end), _mm512_loadu_si512(from));
    }

    static Vector multiply(Vector a, Vector b) {
        return _mm512_clmulepi64_epi128(a, b, 0x00) ^ _mm512_clmulepi64_epi128(a, b, 0x11);
    }

    // The masks below select everything. Without one, g++ 12 warns of an uninitialised value in its own header.
    static Vector repeat(__m128i lane) { return _mm512_maskz_broadcast_i32x4(0xffff, lane); }

    static __m128i sum_of_lanes(Vector all) {
        const __m256i half =
            _mm512_maskz_extracti64x4_epi64(0xff, all, 0) ^ _mm512_maskz_extracti64x4_epi64(0xff, all, 1);
        return _mm256_castsi256_si128(half) ^ _mm256_extracti128_si256(half, 1);
    }
};

}  // namespace

constinit const Kernel avx512 = Follower<Avx512>::kernel("avx512");

}  // namespace rocerx::kernels
