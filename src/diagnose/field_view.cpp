#include "diagnose/field_view.hpp"

#include <fmt/format.h>

#include <span>

#include "diagnose/headers.hpp"

namespace rocerx::diagnose {
namespace {

enum Form { decimal, hex, mac, ip, opcode, syndrome };

struct Field {
    std::string_view name;
    unsigned bits;
    Form form = decimal;
    bool masked = false;  ///< the ICRC takes it as all ones
};

constexpr bool masked = true;

// clang-format off
constexpr Field ethernet[] = {{"destination MAC", 48, mac}, {"source MAC", 48, mac}, {"EtherType", 16, hex}};
constexpr Field vlan_tag[] = {{"priority", 3}, {"drop eligible", 1}, {"VLAN", 12}, {"EtherType", 16, hex}};
constexpr Field ipv4[] = {
    {"version", 4}, {"header words", 4}, {"DSCP", 6, decimal, masked}, {"ECN", 2, decimal, masked},
    {"total length", 16}, {"identification", 16, hex}, {"reserved", 1}, {"Don't Fragment", 1}, {"More Fragments", 1},
    {"fragment offset", 13}, {"TTL", 8, decimal, masked}, {"protocol", 8}, {"header checksum", 16, hex, masked},
    {"source", 32, ip}, {"destination", 32, ip}};
constexpr Field ipv6[] = {
    {"version", 4}, {"DSCP", 6, decimal, masked}, {"ECN", 2, decimal, masked}, {"flow label", 20, hex, masked},
    {"payload length", 16}, {"next header", 8}, {"hop limit", 8, decimal, masked}, {"source", 128, ip},
    {"destination", 128, ip}};
constexpr Field udp[] = {{"source port", 16}, {"destination port", 16}, {"length", 16}, {"checksum", 16, hex, masked}};
constexpr Field bth[] = {
    {"opcode", 8, opcode}, {"solicited event", 1}, {"MigReq", 1}, {"pad count", 2}, {"transport version", 4},
    {"P_Key", 16, hex}, {"FECN", 1, decimal, masked}, {"BECN", 1, decimal, masked}, {"reserved", 6, decimal, masked},
    {"destination QPN", 24, hex}, {"AckReq", 1}, {"reserved", 7}, {"PSN", 24}};
constexpr Field deth[] = {{"Q_Key", 32, hex}, {"reserved", 8}, {"source QPN", 24, hex}};
constexpr Field reth[] = {{"address", 64, hex}, {"R_Key", 32, hex}, {"length", 32}};
constexpr Field aeth[] = {{"syndrome", 8, syndrome}, {"MSN", 24}};
constexpr Field immediate[] = {{"immediate", 32, hex}};
// clang-format on

std::string_view syndrome_name(unsigned value) {
    constexpr std::string_view kinds[] = {"ACK", "RNR NAK", "reserved", "NAK"};
    if (value == wire::syndrome::sequence_error) return "NAK: PSN sequence error";
    if (value == wire::syndrome::invalid_request) return "NAK: invalid request";
    return value == wire::syndrome::access_error ? "NAK: remote access error" : kinds[value >> 5 & 3];
}

/// `bytes` are those that the field touches, and `below` counts their bits behind it.
std::string show(const Field& field, std::span<const std::uint8_t> bytes, unsigned below) {
    if (field.form == ip) return wire::load_ip(bytes.data(), field.bits == 128).to_string();
    if (field.form == mac) return fmt::format("{:02x}", fmt::join(bytes, ":"));
    std::uint64_t value = 0;
    for (const std::uint8_t byte : bytes) value = value << 8 | byte;
    value = value >> below & ~0ULL >> (64 - field.bits);
    if (field.form == opcode) return fmt::format("{:#04x} ({})", value, opcode_name(value));
    if (field.form == syndrome) return fmt::format("{:#04x} ({})", value, syndrome_name(value));
    return field.form == hex ? fmt::format("{:#0{}x}", value, field.bits / 4 + 2) : std::to_string(value);
}

class View {
public:
    explicit View(const wire::Frame& frame) : bytes_{frame.data, frame.size} {}

    /// False if the frame ends within it.
    bool header(std::string_view name, std::span<const Field> fields) {
        std::size_t bit = at * 8;
        for (const Field& field : fields) {
            const std::size_t begin = bit / 8, end = (bit + field.bits + 7) / 8;
            if (end > bytes_.size()) return at = begin, false;
            const auto bytes = bytes_.subspan(begin, end - begin);
            row(begin, bit % 8 ? bytes.first(0) : bytes, &field == fields.data() ? name : "", field.name,
                show(field, bytes, end * 8 - bit - field.bits) + (field.masked ? " *" : ""));
            bit += field.bits;
        }
        at = bit / 8;
        return true;
    }

    /// Up to `size` bytes with no structure.
    void block(std::string_view name, std::size_t size, const std::string& value = {}) {
        size = std::min(size, bytes_.size() - at);
        if (size) row(at, bytes_.subspan(at, size), name, "", value.empty() ? counted(size, "byte") : value);
        at += size;
    }

    std::size_t at = 0;
    std::string text = fmt::format("  {:>6}  {:<27}{:<28}{}\n", "offset", "bytes", "field", "value");

private:
    void row(std::size_t offset, std::span<const std::uint8_t> bytes, std::string_view header, std::string_view name,
             const std::string& value) {
        constexpr std::size_t shown = 8;
        const std::string digits = fmt::format("{:02x}{}", fmt::join(bytes.first(std::min(bytes.size(), shown)), " "),
                                               bytes.size() > shown ? ".." : "");
        text += fmt::format("  {:>6}  {:<27}{:<9}{:<19}{}\n", bytes.empty() ? "" : std::to_string(offset), digits,
                            header, name, value);
    }

    std::span<const std::uint8_t> bytes_;
};

/// Up to the BTH, or as far as the frame is of that kind; true if it got there.
bool show_carrier(View& view, const wire::Frame& frame) {
    const auto link = wire::parse_link(frame);
    if (!view.header("Ethernet", ethernet) || !link) return false;
    while (view.at < link->offset) view.header("802.1Q", vlan_tag);
    const std::uint8_t* header = frame.data + view.at;
    if (link->type == wire::ether_type::ipv4) {
        if (!view.header("IPv4", ipv4) || header[9] != wire::udp_protocol) return false;
        view.block("options", std::max(header[0] & 15, 5) * 4 - wire::ipv4_size);
    } else if (link->type != wire::ether_type::ipv6 || !view.header("IPv6", ipv6) || header[6] != wire::udp_protocol) {
        return false;
    }
    return view.header("UDP", udp);
}

void show_packet(View& view, const wire::Frame& frame, const Headers& packet) {
    if (packet.op.transport == Transport::ud) view.header("DETH", deth);
    if (packet.op.reth) view.header("RETH", reth);
    if (packet.op.operation == wire::Operation::response && packet.op.header_size > wire::bth_size)
        view.header("AETH", aeth);
    if (packet.op.immediate) view.header("ImmDt", immediate);
    view.block("other", packet.payload - frame.data - view.at);
    view.block("payload", packet.payload_size);
    view.block("pad", packet.pad());
    if (!packet.whole) return;
    view.block("ICRC", wire::icrc_size,
               packet.icrc_matches() ? "right" : "wrong: it should be " + icrc_bytes(packet.right_icrc()));
}

}  // namespace

std::string field_view(const wire::Frame& frame) {
    View view{frame};
    const auto packet = read_headers(frame);
    if (show_carrier(view, frame) && view.header("BTH", bth) && packet) show_packet(view, frame, *packet);
    view.block("rest", frame.size);
    return view.text + "  * counts as all ones in the ICRC, which runs from the IP header through the pad\n";
}

}  // namespace rocerx::diagnose
