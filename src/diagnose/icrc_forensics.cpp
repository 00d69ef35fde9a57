#include "diagnose/icrc_forensics.hpp"

#include <isa-l/crc.h>

#include <algorithm>
#include <array>
#include <bit>

namespace rocerx::diagnose {
namespace {

// The last three are mistakes in writing the result out.
// clang-format off
#define ROCERX_ICRC_MISTAKES(X) \
    X(no_leading_ones, "no_leading_ones", "leaves out the 8 bytes of 0xFF ahead of the IP header") \
    X(leading_zeros, "leading_zeros", "puts 8 zero bytes ahead of the IP header instead of 8 bytes of 0xFF") \
    X(start_zero, "start_value", "starts the CRC at 0 instead of 0xFFFFFFFF") \
    X(start_twice, "start_value", "starts the CRC at 0xDEBB20E3, which stands for the 8 bytes of 0xFF, and feeds them again") \
    X(start_reflected, "start_value", "loads 0xDEBB20E3, which stands for the 8 bytes of 0xFF, with its bits reversed") \
    X(start_inverted, "start_value", "loads 0xDEBB20E3, which stands for the 8 bytes of 0xFF, inverted") \
    X(tos, "tos_unmasked", "does not mask DSCP and ECN (the traffic class)") \
    X(flow_label, "flow_label_unmasked", "does not mask the IPv6 flow label") \
    X(ttl, "ttl_unmasked", "does not mask the TTL (the hop limit)") \
    X(ip_checksum, "ip_checksum_unmasked", "does not mask the IP header checksum") \
    X(udp_checksum, "udp_checksum_unmasked", "does not mask the UDP checksum") \
    X(bth_reserved, "bth_unmasked", "does not mask byte 4 of the BTH (FECN, BECN and reserved bits)") \
    X(ip_unmasked, "ip_unmasked", "masks no field of the IP header") \
    X(nothing_masked, "nothing_masked", "masks none of the variant fields") \
    X(masked_with_zeros, "masked_with_zeros", "masks the variant fields with zeros instead of ones") \
    X(ip_id_masked, "ip_id_masked", "masks the IP identification, which is covered as it is") \
    X(ethernet_included, "ethernet_included", "includes the Ethernet header") \
    X(ethernet_first, "ethernet_included", "includes the Ethernet header, ahead of the 8 bytes of 0xFF") \
    X(pad_left_out, "pad_left_out", "leaves out the pad bytes") \
    X(crc32c, "crc32c", "uses CRC-32C instead of Ethernet's CRC-32") \
    X(input_bit_order, "input_bit_order", "feeds each byte most significant bit first") \
    X(no_inversion, "no_final_inversion", "does not invert the result") \
    X(bit_order, "bit_order", "reverses the 32 bits of the result") \
    X(byte_order, "byte_order", "sends the most significant byte first")
// clang-format on

struct MistakeInfo {
    std::string_view id, text;
};

#define ROCERX_ENUMERATOR(name, id, text) name,
#define ROCERX_INFO(name, id, text) MistakeInfo{id, text},
enum Mistake : unsigned { ROCERX_ICRC_MISTAKES(ROCERX_ENUMERATOR) };
constexpr std::array mistake_info{ROCERX_ICRC_MISTAKES(ROCERX_INFO)};
constexpr unsigned input_mistakes = no_inversion;

/// A whole search takes about 20 us. After this many packets that nothing explains, only one in `sampling` gets it.
constexpr std::uint64_t patience = 8192, sampling = 256;

/// A set of mistakes.
struct Recipe {
    std::uint32_t bits;
    template <class... Mistakes>
    bool has(Mistakes... any) const {
        return (bits & (... | (1U << any))) != 0;
    }
};

std::uint32_t reverse_bits(std::uint32_t value) {
    value = (value & 0x55555555) << 1 | (value >> 1 & 0x55555555);
    value = (value & 0x33333333) << 2 | (value >> 2 & 0x33333333);
    return __builtin_bswap32((value & 0x0f0f0f0f) << 4 | (value >> 4 & 0x0f0f0f0f));
}

/// Masks a copy of the IP, UDP and base transport headers.
void mask(std::uint8_t* ip, bool ipv6, Recipe recipe) {
    const auto set = [&](unsigned at, std::uint32_t bits, Mistake unless) {
        const bool in_ip = unless != udp_checksum && unless != bth_reserved;
        if (recipe.has(unless, nothing_masked) || (in_ip && recipe.has(ip_unmasked))) return;
        const std::uint32_t word = wire::load32(ip + at);
        wire::store32(ip + at, recipe.has(masked_with_zeros) ? word & ~bits : word | bits);
    };
    if (ipv6) {
        set(0, 0x0ff00000, tos), set(0, 0x000fffff, flow_label), set(4, 0x000000ff, ttl);
    } else {
        set(0, 0x00ff0000, tos), set(8, 0xff000000, ttl), set(8, 0x0000ffff, ip_checksum);
        if (recipe.has(ip_id_masked)) wire::store16(ip + 4, 0xffff);
    }
    const unsigned udp = ipv6 ? wire::ipv6_size : wire::ipv4_size;
    set(udp + 4, 0x0000ffff, udp_checksum), set(udp + wire::udp_size + 4, 0xff000000, bth_reserved);
}

std::uint32_t start_value(Recipe recipe) {
    constexpr std::uint32_t after_leading_ones = 0xdebb20e3;
    if (recipe.has(start_zero)) return 0;
    if (recipe.has(start_twice)) return after_leading_ones;
    if (recipe.has(start_reflected)) return reverse_bits(after_leading_ones);
    return recipe.has(start_inverted) ? ~after_leading_ones : ~0U;
}

/// Runs the raw, reflected register over some bytes.
std::uint32_t feed(std::uint32_t crc, const std::uint8_t* begin, const std::uint8_t* end, Recipe recipe) {
    const int size = static_cast<int>(end - begin);
    if (recipe.has(crc32c)) return crc32_iscsi(const_cast<std::uint8_t*>(begin), size, crc);
    if (recipe.has(input_bit_order)) return reverse_bits(~crc32_ieee(~reverse_bits(crc), begin, size));
    return ~crc32_gzip_refl(~crc, begin, size);
}

/// The register of a sender who makes these mistakes, at the end of the packet.
std::uint32_t compute(const wire::Frame& frame, const wire::Packet& packet, Recipe recipe) {
    std::array<std::uint8_t, 128> head;
    std::uint8_t* end = head.data();
    if (recipe.has(ethernet_first)) end = std::copy(frame.data, packet.ip, end);
    if (!recipe.has(no_leading_ones, start_reflected, start_inverted))
        end = std::fill_n(end, 8, recipe.has(leading_zeros) ? 0 : 0xff);
    if (recipe.has(ethernet_included)) end = std::copy(frame.data, packet.ip, end);
    const std::uint8_t* rest = packet.bth + wire::bth_size;
    std::uint8_t* ip = end;
    end = std::copy(packet.ip, rest, ip);
    mask(ip, packet.ipv6, recipe);
    const std::uint32_t crc = feed(start_value(recipe), head.data(), end, recipe);
    return feed(crc, rest, packet.ip + packet.covered_size - (recipe.has(pad_left_out) ? packet.pad() : 0), recipe);
}

/// The recipe with the mistakes in writing out that give the packet's ICRC, if any do. Its own are tried first, since
/// two ways of writing agree on one value in 65536.
std::optional<std::uint32_t> match(const wire::Frame& frame, const wire::Packet& packet, std::uint32_t bits) {
    const std::uint32_t crc = compute(frame, packet, {bits});
    for (std::uint32_t output = 0; output < 8; ++output) {
        const Recipe recipe{bits ^ output << input_mistakes};
        std::uint32_t value = recipe.has(no_inversion) ? crc : ~crc;
        if (recipe.has(bit_order)) value = reverse_bits(value);
        if (recipe.has(byte_order)) value = __builtin_bswap32(value);
        if (value == packet.icrc()) return recipe.bits;
    }
    return std::nullopt;
}

/// Leaves out each mistake that makes no difference to this packet, so the answer does not depend on earlier ones.
std::uint32_t simplest(const wire::Frame& frame, const wire::Packet& packet, std::uint32_t bits) {
    constexpr std::uint32_t inputs = (1U << input_mistakes) - 1;
    for (std::uint32_t left = bits & inputs; left; left &= left - 1)
        bits = match(frame, packet, bits & ~(left & -left)).value_or(bits);
    return bits;
}

}  // namespace

IcrcForensics::IcrcForensics() : recipes_{0} {
    for (unsigned one = 0; one < input_mistakes; ++one) recipes_.push_back(1U << one);
    for (unsigned one = 0; one < input_mistakes; ++one)
        for (unsigned other = 0; other < one; ++other) recipes_.push_back(1U << one | 1U << other);
}

const IcrcDiagnosis* IcrcForensics::examine(const wire::Frame& frame, const wire::Packet& packet) {
    const bool thorough = fruitless_ < patience || fruitless_ % sampling == 0;
    const auto end = thorough ? recipes_.end() : recipes_.begin() + 1;
    for (auto recipe = recipes_.begin(); recipe != end; ++recipe) {
        const auto found = match(frame, packet, *recipe);
        if (!found) continue;
        *recipe = *found;
        std::rotate(recipes_.begin(), recipe, recipe + 1);
        fruitless_ = 0;
        return &describe(simplest(frame, packet, *found));
    }
    ++fruitless_;
    return nullptr;
}

const IcrcDiagnosis& IcrcForensics::describe(std::uint32_t mistakes) {
    const auto [entry, fresh] = described_.try_emplace(mistakes);
    IcrcDiagnosis& diagnosis = entry->second;
    for (std::uint32_t left = fresh ? mistakes : 0; left; left &= left - 1) {
        const MistakeInfo& mistake = mistake_info[std::countr_zero(left)];
        diagnosis.id.append(left == mistakes ? "" : "+").append(mistake.id);
        diagnosis.text.append(left == mistakes ? "the sender " : ", and ").append(mistake.text);
    }
    return diagnosis;
}

}  // namespace rocerx::diagnose
