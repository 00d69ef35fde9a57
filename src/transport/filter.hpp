// Whose packets a stream takes.
#pragma once

#include "wire/packet.hpp"

namespace rocerx::transport {

class Filter {
public:
    explicit Filter(const StreamConfig& config) noexcept;

    std::optional<Drop> check(const wire::Packet& packet) const noexcept;

    /// A packet was accepted. Where two senders' data could mix, the stream stays with the first.
    void accepted(const wire::Packet& packet) noexcept {
        if (stays_with_sender_ && !sender_) sender_ = packet.sender();
    }
    void forget() noexcept { sender_.reset(); }
    const std::optional<Sender>& sender() const noexcept { return sender_; }

private:
    const StreamConfig& config_;
    bool stays_with_sender_;
    std::optional<Sender> sender_;
};

/// All the header bytes that Filter and the address check look at, as they were in a packet that passed.
class KnownFlow {
public:
    void remember(const wire::Packet& packet) noexcept {
        labels_ = labels(packet);
        deth_ = wire::load_le<std::uint64_t>(packet.bth + wire::bth_size);
        std::memcpy(addresses_, packet.ip + (packet.ipv6 ? 8 : 12), packet.ipv6 ? 32 : 8);
    }
    void clear() noexcept { labels_ = 0; }

    [[gnu::always_inline]] bool matches(const wire::Packet& packet, bool datagram) const noexcept {
        if (labels_ != labels(packet)) return false;
        if (datagram && deth_ != wire::load_le<std::uint64_t>(packet.bth + wire::bth_size)) return false;
        return packet.ipv6 ? std::memcmp(addresses_, packet.ip + 8, 32) == 0
                           : std::memcmp(addresses_, packet.ip + 12, 8) == 0;
    }

private:
    // Never 0.
    static std::uint64_t labels(const wire::Packet& packet) noexcept {
        return std::uint64_t{wire::load_le<std::uint16_t>(packet.bth + 2)} << 32 | packet.tag << 2 | packet.ipv6 << 1 |
               1;
    }

    std::uint64_t labels_ = 0, deth_ = 0;
    std::uint8_t addresses_[32]{};
};

}  // namespace rocerx::transport
