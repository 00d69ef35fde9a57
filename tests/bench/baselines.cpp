#include "bench/baselines.hpp"

#include <isa-l/crc.h>
#include <rte_memcpy.h>

namespace rocerx::bench {
namespace {

constexpr std::size_t ip_at = 14, bth_at = 42, payload_at = 62;

void stream_line(std::uint8_t* to, const std::uint8_t* from) {
#if defined(__AVX512F__)
    _mm512_stream_si512(reinterpret_cast<__m512i*>(to), _mm512_loadu_si512(from));
#elif defined(__SSE2__)
    for (int at = 0; at < 64; at += 16)
        _mm_stream_si128(reinterpret_cast<__m128i*>(to + at),
                         _mm_loadu_si128(reinterpret_cast<const __m128i*>(from + at)));
#else
    std::memcpy(to, from, 64);
#endif
}

}  // namespace

Baselines::Baselines(std::span<std::byte> memory, std::size_t payload_size)
    : memory_{reinterpret_cast<std::uint8_t*>(memory.data())},
      size_{payload_size},
      slots_((memory.size() - 64) / payload_size) {}

// Each baseline writes in another part of the memory, so that none finds its lines cached by the one before.
std::uint8_t* Baselines::slot_for(const std::uint8_t* frame, std::uint32_t lap_offset) const {
    return memory_ + ((wire::load32(frame + bth_at + 8) & 0xffffff) + lap_offset) % slots_ * size_;
}

std::size_t Baselines::library(std::span<const wire::Frame> frames) {
    constexpr std::uint32_t after_eight_ff = 0x2144df1c;
    std::size_t good = 0;
    for (const wire::Frame& frame : frames) {
        auto* ip = const_cast<std::uint8_t*>(frame.data) + ip_at;
        for (const int variant : {1, 8, 10, 11, 26, 27, 32}) ip[variant] = 0xff;
        const std::size_t covered = frame.size - ip_at - 4;
        if (crc32_gzip_refl(after_eight_ff, ip, covered) != wire::load_le<std::uint32_t>(ip + covered)) continue;
        rte_memcpy(slot_for(frame.data, slots_ / 3), frame.data + payload_at, size_);
        ++good;
    }
    return good;
}

void Baselines::copy(std::span<const wire::Frame> frames) {
    for (const wire::Frame& frame : frames)
        std::memcpy(slot_for(frame.data, slots_ / 3 * 2), frame.data + payload_at, size_);
}

void Baselines::ceiling(std::span<const wire::Frame> frames) {
    std::size_t written = written_, owed = owed_;
    for (const wire::Frame& frame : frames) {
        if (owed + size_ > slots_ * size_) written = owed = 0;
        owed += size_;
        for (const std::uint8_t* from = frame.data + payload_at; written < owed; from += 64, written += 64)
            stream_line(memory_ + written, from);
    }
    written_ = written, owed_ = owed;
}

}  // namespace rocerx::bench
