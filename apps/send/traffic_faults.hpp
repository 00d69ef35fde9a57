// What a bad network does to which packet, as a sequence that a seed decides.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <random>
#include <string_view>

namespace rocerx::send {

/// A packet meets at most one.
enum class Fault : std::uint8_t { loss, reorder, duplicate, corrupt, ecn, none };
inline constexpr std::array<std::string_view, 5> fault_names{"loss", "reorder", "duplicate", "corrupt", "ecn"};

/// A value for each kind of fault.
template <class T>
struct PerFault : std::array<T, fault_names.size()> {
    T& of(Fault fault) noexcept { return (*this)[static_cast<std::size_t>(fault)]; }
    const T& of(Fault fault) const noexcept { return (*this)[static_cast<std::size_t>(fault)]; }
};

struct FaultOptions {
    PerFault<double> probability{};           ///< for each packet; at most 1 together
    std::map<std::uint64_t, Fault> scripted;  ///< by the number of the transmission, from 0
    std::uint32_t distance = 8;               ///< the most packets that overtake a late one or precede a duplicate
    std::uint64_t seed = 1;
};

/// Draws the distance to the next fault, so that the packets between cost nothing.
class FaultSequence {
public:
    struct Event {
        std::uint64_t transmission;  ///< UINT64_MAX: there is no further fault
        Fault fault;
        std::uint32_t random;  ///< for the fault's details
    };

    /// Each `stream` gets other faults from one seed. Throws ConfigError.
    FaultSequence(FaultOptions options, std::uint32_t stream);

    const Event& peek() const noexcept { return next_; }
    Event pop() noexcept;

private:
    double uniform() noexcept;
    Event draw(std::uint64_t from) noexcept;
    void advance(std::uint64_t from) noexcept;

    FaultOptions options_;
    double total_;
    std::mt19937_64 random_;
    Event drawn_, next_{};
};

}  // namespace rocerx::send
