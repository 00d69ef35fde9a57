// The kernel for CPUs with AVX2 and VPCLMULQDQ: Zen 3, Alder Lake and later.
#include "kernels/follower.hpp"

namespace rocerx::kernels {
namespace {

struct Avx2 {
    using Vector = __m256i;

    static Vector load(const Vector* from) { return _mm256_loadu_si256(from); }
    static Vector repeat(__m128i lane) { return _mm256_broadcastsi128_si256(lane); }
    static void stream(Vector* to, Vector bytes) { _mm256_stream_si256(to, bytes); }
    static bool is_zero(Vector bytes) { return _mm256_testz_si256(bytes, bytes); }

    static Vector multiply(Vector a, Vector b) {
        return _mm256_clmulepi64_epi128(a, b, 0x00) ^ _mm256_clmulepi64_epi128(a, b, 0x11);
    }

    static __m128i sum_of_lanes(Vector all) { return _mm256_castsi256_si128(all) ^ _mm256_extracti128_si256(all, 1); }
};

}  // namespace

constinit const Kernel avx2 = Follower<Avx2>::kernel("avx2");

}  // namespace rocerx::kernels
