// Frames as text for an HDL test bench.
#pragma once

#include <cstdint>
#include <span>
#include <string>

namespace rocerx::send {

/// A comment that opens the file and explains its words.
std::string vectors_preamble(unsigned bus_bytes);

/// A comment that describes the frame, then a {tlast, tkeep, tdata} word for each AXI-Stream beat, as $readmemh reads.
std::string vectors_of(std::span<const std::uint8_t> frame, std::uint64_t number, unsigned bus_bytes);

}  // namespace rocerx::send
