#include "dpdk/sizing.hpp"

#include <algorithm>
#include <bit>
#include <thread>

#include "kernels/kernel.hpp"
#include "wire/frame.hpp"

namespace rocerx::dpdk {
namespace {

constexpr unsigned mbuf_headroom = 128;
/// The mbuf itself, the mempool's header and its padding across memory channels.
constexpr unsigned mbuf_overhead = 384;
constexpr unsigned max_headers =
    wire::max_frame_size - wire::max_payload - wire::ethernet_size - 2 * wire::vlan_tag_size;

std::uint32_t largest_payload(const StreamConfig& stream) {
    const std::uint64_t limit = stream.transport == Transport::ud ? wire::max_payload : stream.path_mtu;
    if (stream.layout() != Layout::slots) return limit;
    return std::min(limit, (stream.message_size + stream.counter.strip + 3) / 4 * 4);
}

}  // namespace

std::vector<PortConfig> ports_of(const Config& config) {
    return config.ports.empty() ? std::vector<PortConfig>(1) : config.ports;
}

std::vector<std::size_t> streams_on(const Config& config, std::size_t port) {
    std::vector<std::size_t> streams;
    for (std::size_t i = 0; i < config.streams.size(); ++i) {
        const std::string& name = config.streams[i].port;
        if (name.empty() || config.ports.empty() ? port == 0 : name == config.ports[port].name) streams.push_back(i);
    }
    return streams;
}

std::uint32_t needed_mtu(const Config& config, std::size_t port) {
    if (const auto mtu = ports_of(config)[port].mtu) return *mtu;
    std::uint32_t mtu = 0;
    for (const auto i : streams_on(config, port)) mtu = std::max(mtu, max_headers + largest_payload(config.streams[i]));
    return mtu;
}

unsigned mbufs_needed(unsigned pipelines, unsigned rx_descriptors) {
    const unsigned handoff_ring = pipelines > 1 ? rx_descriptors : 0;
    const unsigned cache = pool_cache_size * 3 / 2;
    return pipelines * (rx_descriptors + handoff_ring + tx_descriptors + cache + 2 * crew_burst_size) + cache;
}

unsigned mbuf_room(std::uint32_t frame_size) { return mbuf_headroom + frame_size + kernels::slack; }

std::uint64_t pool_bytes(unsigned mbufs, std::uint32_t frame_size) {
    return std::uint64_t{mbufs} * (mbuf_room(frame_size) + mbuf_overhead);
}

std::uint64_t eal_megabytes(const Config& config) {
    constexpr std::uint32_t jumbo_mtu = 9216;  // the interface may have it already
    // Without hugepages, DPDK reserves whole pages for each mbuf.
    const auto reserved = [](unsigned mbufs, std::uint32_t mtu) {
        constexpr std::uint64_t page = 4096;
        return mbufs * ((pool_bytes(1, mtu + frame_overhead) + page - 1) / page * page);
    };
    // DPDK's own needs, and the pool of a Transmitter.
    std::uint64_t bytes = (64 << 20) + reserved(mbufs_needed(1, PortConfig{}.rx_descriptors), jumbo_mtu);
    const auto ports = ports_of(config);
    for (std::size_t i = 0; i < ports.size(); ++i) {
        const std::size_t lcores = std::max(std::thread::hardware_concurrency(), 8U);  // --lcores can share CPUs
        const unsigned pipelines = std::clamp<std::size_t>(streams_on(config, i).size(), 1, lcores);
        bytes += reserved(mbufs_needed(pipelines, std::bit_ceil(ports[i].rx_descriptors)),
                          std::max(needed_mtu(config, i), jumbo_mtu));
    }
    return (bytes >> 20) + 1;
}

}  // namespace rocerx::dpdk
