// The kernel for any CPU: ISA-L's CRC and memcpy. It holds nothing back in a Carry.
#include <isa-l/crc.h>

#include <cstring>

#include "kernels/variants.hpp"

namespace rocerx::kernels {
namespace {

std::uint32_t icrc(Covered covered) {
    const VariantFields& fields = variant_fields[covered.ipv6 ? 1 : 0];
    std::uint8_t head[sizeof fields.ones];
    for (std::size_t i = 0; i < sizeof head; ++i) head[i] = covered.ip[i] | fields.ones[i];
    if (covered.size <= sizeof head) return crc32_gzip_refl(~icrc_seed, head, covered.size);
    const std::uint32_t crc = crc32_gzip_refl(~icrc_seed, head, sizeof head);
    return crc32_gzip_refl(crc, covered.ip + sizeof head, covered.size - sizeof head);
}

void copy(std::uint8_t* to, const std::uint8_t* from, std::size_t size, Carry& /*carry*/) {
    if (size != 0) std::memcpy(to, from, size);
}

std::uint32_t icrc_and_copy(Covered covered, std::uint8_t* to, const std::uint8_t* from, std::size_t size, Carry& carry,
                            const std::uint8_t* /*next*/) {
    copy(to, from, size, carry);
    return icrc(covered);
}

}  // namespace

constinit const Kernel portable{"portable", icrc, copy, icrc_and_copy};

}  // namespace rocerx::kernels
