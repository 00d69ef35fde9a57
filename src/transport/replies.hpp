// The frames that a burst calls for, and how each is addressed.
#pragma once

#include <vector>

#include "transport/responder.hpp"
#include "wire/builder.hpp"

namespace rocerx::transport {

/// The way back to a packet's sender.
struct ReturnPath {
    wire::Route route;
    std::uint16_t udp_port = roce_udp_port;
};

class Replies {
public:
    /// With no `mac` of our own, a reply comes from the address that the frame was sent to.
    Replies(const kernels::Kernel& kernel, std::optional<MacAddress> mac, std::size_t max_frames);

    std::span<const std::span<const std::uint8_t>> frames() const noexcept { return frames_; }
    void clear() noexcept {
        frames_.clear();
        used_ = kernels::slack;
    }

    /// The link layer of a reply to `frame`.
    wire::Route route_back(const wire::Frame& frame, std::uint16_t tag) const noexcept;
    ReturnPath path_back(const wire::Frame& frame, const wire::Packet& packet) const noexcept;

    void acknowledge(const ReturnPath& path, const StreamConfig& stream, Acknowledgement reply) noexcept;
    void notify_congestion(const wire::Frame& frame, const wire::Packet& marked, const StreamConfig& stream) noexcept;

    /// Room for a frame of up to `size` bytes, to be finished with add(); null if there is none. Only frames of at
    /// most `small_frame` bytes can count on it.
    std::uint8_t* reserve(std::size_t size) noexcept;
    void add(const std::uint8_t* end) noexcept;

    static constexpr std::size_t small_frame = 128;

private:
    void add_roce(const ReturnPath& path, const StreamConfig& stream, wire::Headers headers) noexcept;

    const kernels::Kernel& kernel_;
    std::optional<MacAddress> mac_;
    std::vector<std::uint8_t> bytes_;
    std::size_t used_ = kernels::slack;
    std::vector<std::span<const std::uint8_t>> frames_;
};

}  // namespace rocerx::transport
