// The kernels that a build may hold, and what they all know about the ICRC.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/kernel.hpp"

namespace rocerx::kernels {

extern const Kernel avx512, avx2, sse;  // x86-64 only
extern const Kernel portable;

inline constexpr std::size_t line_size = sizeof(Carry::line);

/// The CRC register after the eight 0xff bytes that stand for InfiniBand's local route header.
inline constexpr std::uint32_t icrc_seed = 0xdebb20e3;

/// Ones over the fields that may change on the way, which the ICRC counts as ones (IBA A17.3.3).
struct VariantFields {
    alignas(line_size) std::uint8_t ones[line_size];
    std::size_t headers;  ///< bytes from the first IP byte to the end of the BTH
};

consteval VariantFields variant_fields_of(bool ipv6) {
    VariantFields fields{.ones = {}, .headers = ipv6 ? 60U : 40U};
    std::uint8_t* ip = fields.ones;
    if (ipv6) {
        ip[0] = 0x0f;
        ip[1] = ip[2] = ip[3] = ip[7] = 0xff;  // traffic class, flow label, hop limit
    } else {
        ip[1] = ip[8] = ip[10] = ip[11] = 0xff;  // TOS, TTL, checksum
    }
    std::uint8_t* bth = ip + fields.headers - 12;
    bth[-2] = bth[-1] = bth[4] = 0xff;  // UDP checksum; FECN, BECN and reserved bits
    return fields;
}

/// Indexed by `Covered::ipv6`.
[[gnu::visibility("hidden")]] inline constexpr VariantFields variant_fields[] = {variant_fields_of(false),
                                                                                 variant_fields_of(true)};

}  // namespace rocerx::kernels
