// The addresses and keys that get a packet to a stream.
#pragma once

#include "traffic.hpp"

namespace rocerx::send {

/// Throws ConfigError if the two addresses are not of one IP version.
wire::Route route_to(const StreamConfig& stream, const PortConfig& port, const TrafficOptions& options);

/// The fields that all packets share, and the first PSN.
wire::Headers headers_for(const StreamConfig& stream, const PortConfig& port, const TrafficOptions& options);

}  // namespace rocerx::send
