// Any bytes as a frame: the parser, ARP, neighbour discovery, ping, and the words that explain a drop.
#include <algorithm>

#include "fuzz/inspector.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    using namespace rocerx;
    // Exactly the promised slack, so that the sanitizer sees any read beyond it.
    std::vector<std::uint8_t> memory(size + 2 * kernels::slack);
    std::uint8_t* const bytes = memory.data() + kernels::slack;
    std::copy_n(data, size, bytes);
    const wire::Frame frame{bytes, static_cast<std::uint32_t>(size)};

    fuzz::Inspector inspector;
    inspector.take({&frame, 1});
    wire::Packet packet;
    if (!wire::parse(frame, roce_udp_port, packet)) {
        const std::size_t icrc_at = packet.ip + packet.covered_size - bytes;
        fuzz::require(icrc_at + wire::icrc_size <= size && packet.payload + packet.payload_size <= bytes + icrc_at);
        wire::store_le(bytes + icrc_at, kernels::choose("portable").icrc(packet.covered()));
        fuzz::require(kernels::choose().icrc(packet.covered()) == packet.icrc());
        inspector.take({&frame, 1});
    }
    fuzz::require(!inspector.summary().empty());
    return 0;
}
