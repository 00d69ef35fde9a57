// The kernel for CPUs whose carry-less multiply is 128 bits wide: Westmere to Cascade Lake, Bulldozer to Zen 2.
#include "kernels/follower.hpp"

namespace rocerx::kernels {
namespace {

struct Sse {
    using Vector = __m128i;

    static Vector load(const Vector* from) { return _mm_loadu_si128(from); }
    static Vector repeat(__m128i lane) { return lane; }
    static void stream(Vector* to, Vector bytes) { _mm_stream_si128(to, bytes); }
    static bool is_zero(Vector bytes) { return _mm_testz_si128(bytes, bytes); }

    static Vector multiply(Vector a, Vector b) {
        return _mm_clmulepi64_si128(a, b, 0x00) ^ _mm_clmulepi64_si128(a, b, 0x11);
    }

    static __m128i sum_of_lanes(Vector all) { return all; }
};

}  // namespace

constinit const Kernel sse = Follower<Sse>::kernel("sse");

}  // namespace rocerx::kernels
