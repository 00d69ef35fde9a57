// How large bursts, rings, MTUs and pools are. The EAL's memory is estimated from the same rules that ports follow.
#pragma once

#include <cstdint>
#include <rocerx/config.hpp>
#include <vector>

namespace rocerx::dpdk {

/// mlx5's vector path works in steps of 64, and returns nothing for a request below 4.
inline constexpr unsigned vector_step = 64, burst_size = 2 * vector_step;
/// Lcores that share a burst meet at its end, so theirs is longer.
inline constexpr unsigned crew_burst_size = 512;
inline constexpr unsigned tx_descriptors = 1024;
inline constexpr unsigned pool_cache_size = 512;
/// What an Ethernet frame adds to its MTU: the header, two tags and the FCS.
inline constexpr unsigned frame_overhead = 26;
/// A net_af_packet ring slot that holds every RoCE frame, and how many of those fill whole pages.
inline constexpr unsigned af_packet_slot_size = 4352, af_packet_block_slots = 16;
inline constexpr unsigned af_packet_block_size = af_packet_block_slots * af_packet_slot_size;

/// The configuration's ports, or the one that it implies.
std::vector<PortConfig> ports_of(const Config& config);

/// The indices of the streams on one of ports_of(config).
std::vector<std::size_t> streams_on(const Config& config, std::size_t port);

/// The port's `mtu`, or else the least that carries its streams' packets; 0 if it has no stream.
std::uint32_t needed_mtu(const Config& config, std::size_t port);

/// Enough that no ring, queue or cache of a port with this many pipelines can starve the others.
unsigned mbufs_needed(unsigned pipelines, unsigned rx_descriptors);

/// The data room of an mbuf that holds such a frame with kernels::slack on either side.
unsigned mbuf_room(std::uint32_t frame_size);

std::uint64_t pool_bytes(unsigned mbufs, std::uint32_t frame_size);

/// An upper estimate, made before ports and lcores are known. Under --no-huge, what is not used is never touched.
std::uint64_t eal_megabytes(const Config& config);

}  // namespace rocerx::dpdk
