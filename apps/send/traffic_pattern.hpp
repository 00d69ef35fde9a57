// The payload of every message: cheap to make and to check, and different in each word from any other message's.
#pragma once

#include <cstdint>
#include <span>

namespace rocerx::send {

/// Little-endian 64-bit words that count up in equal steps, each XORed with the message's key.
/// docs/send.md gives the formula.
class Pattern {
public:
    static constexpr std::uint64_t qpn_step = 0x2545f4914f6cdd1d, message_step = 0x9e3779b97f4a7c15,
                                   word_step = 0xd1b54a32d192ed03;

    Pattern(std::uint32_t qpn, std::uint64_t message) noexcept : key_{qpn * qpn_step + (message + 1) * message_step} {}

    std::uint64_t key() const noexcept { return key_; }
    /// Writes the message's bytes from `offset` on.
    void fill(std::span<std::uint8_t> out, std::uint64_t offset = 0) const noexcept;
    /// True if the message starts with these bytes.
    bool matches(std::span<const std::uint8_t> bytes) const noexcept;

private:
    std::uint64_t word(std::uint64_t index) const noexcept { return key_ ^ index * word_step; }
    std::uint8_t byte(std::uint64_t offset) const noexcept { return word(offset / 8) >> offset % 8 * 8; }

    std::uint64_t key_;
};

}  // namespace rocerx::send
