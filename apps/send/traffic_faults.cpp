#include "traffic_faults.hpp"

#include <fmt/core.h>

#include <cmath>
#include <numeric>
#include <rocerx/error.hpp>

namespace rocerx::send {
namespace {

std::mt19937_64 seeded(std::uint64_t seed, std::uint64_t stream) {
    std::seed_seq words{seed, seed >> 32, stream};
    return std::mt19937_64{words};
}

}  // namespace

FaultSequence::FaultSequence(FaultOptions options, std::uint32_t stream)
    : options_{std::move(options)},
      total_{std::accumulate(options_.probability.begin(), options_.probability.end(), 0.0)},
      random_{seeded(options_.seed, stream)},
      drawn_{draw(0)} {
    if (!(total_ <= 1 + 1e-9))
        throw ConfigError{fmt::format("the faults' probabilities add up to {:g}, and must not pass 1", total_)};
    advance(0);
}

FaultSequence::Event FaultSequence::pop() noexcept {
    const Event event = next_;
    advance(event.transmission + 1);
    return event;
}

// The standard's distributions differ between libraries, and a seed should mean the same everywhere.
double FaultSequence::uniform() noexcept { return double(random_() >> 11) * 0x1p-53; }

FaultSequence::Event FaultSequence::draw(std::uint64_t from) noexcept {
    const double gap = total_ >= 1 ? 0 : std::log1p(-uniform()) / std::log1p(-total_);
    if (!(total_ > 0 && gap < 0x1p62)) return {UINT64_MAX, Fault::none, 0};
    double share = uniform() * total_;
    std::size_t kind = 0;
    while (kind + 1 < fault_names.size() && (share -= options_.probability[kind]) >= 0) ++kind;
    return {from + std::uint64_t(gap), static_cast<Fault>(kind), std::uint32_t(random_())};
}

void FaultSequence::advance(std::uint64_t from) noexcept {
    if (drawn_.transmission < from) drawn_ = draw(from);
    const auto scripted = options_.scripted.lower_bound(from);
    const bool comes_first = scripted != options_.scripted.end() && scripted->first <= drawn_.transmission;
    next_ = comes_first ? Event{scripted->first, scripted->second, std::uint32_t(random_())} : drawn_;
}

}  // namespace rocerx::send
