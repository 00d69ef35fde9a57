// The receivers to compare with, each the shortest loop that does its job on UD frames. They are built for this CPU.
#pragma once

#include <span>

#include "wire/frame.hpp"

namespace rocerx::bench {

class Baselines {
public:
    Baselines(std::span<std::byte> memory, std::size_t payload_size);

    /// ISA-L's CRC, then rte_memcpy into the PSN's slot. It masks the frames in place. Returns the good ones' number.
    std::size_t library(std::span<const wire::Frame> frames);
    /// memcpy alone, which a verbs program pays to strip the GRH.
    void copy(std::span<const wire::Frame> frames);
    /// Streaming stores of whole lines and nothing else: what one core can write.
    void ceiling(std::span<const wire::Frame> frames);

private:
    std::uint8_t* slot_for(const std::uint8_t* frame, std::uint32_t lap_offset) const;

    std::uint8_t* memory_;
    std::size_t size_;
    std::uint32_t slots_;
    std::size_t written_ = 0, owed_ = 0;
};

}  // namespace rocerx::bench
