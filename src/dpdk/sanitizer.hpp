// ThreadSanitizer cannot see DPDK's own synchronisation, which lies in libraries built without it. These tell it that
// an object changes threads there, and are nothing in other builds.
#pragma once

#include <span>

#if defined(__has_feature)
#if __has_feature(thread_sanitizer)
#define ROCERX_THREAD_SANITIZER
#endif
#elif defined(__SANITIZE_THREAD__)
#define ROCERX_THREAD_SANITIZER
#endif

#ifdef ROCERX_THREAD_SANITIZER
#include <sanitizer/tsan_interface.h>
#endif

struct rte_mbuf;

namespace rocerx::dpdk::sanitizer {

#ifdef ROCERX_THREAD_SANITIZER
inline void giving(std::span<rte_mbuf* const> mbufs) noexcept {
    for (rte_mbuf* mbuf : mbufs) __tsan_release(mbuf);
}
inline void taken(std::span<rte_mbuf* const> mbufs) noexcept {
    for (rte_mbuf* mbuf : mbufs) __tsan_acquire(mbuf);
}
#else
inline void giving(std::span<rte_mbuf* const>) noexcept {}
inline void taken(std::span<rte_mbuf* const>) noexcept {}
#endif

}  // namespace rocerx::dpdk::sanitizer
