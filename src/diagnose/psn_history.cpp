#include "diagnose/psn_history.hpp"

#include <fmt/core.h>

#include <utility>

#include "diagnose/headers.hpp"

namespace rocerx::diagnose {

void PsnHistory::add(wire::Psn psn, bool reliable, std::uint64_t frame) noexcept {
    if (packets++ == 0) first = psn;
    changed_ |= psn != first;
    if (!tracking_) return begin_run(psn);
    const auto outlier = std::exchange(outlier_, std::nullopt);
    const std::int32_t step = psn - newest_;
    if (step > 0 && step <= window) return advance(step, frame);
    const auto is_recent = [&](wire::Psn one) { return one - newest_ <= 0 && one - newest_ > -window; };
    if (is_recent(psn) && fills_gap(psn)) return;

    if (outlier && psn == *outlier + 1 && !(reliable && is_recent(psn))) {
        --(is_recent(*outlier) ? repeats : strays);
        if (*outlier - newest_ < 0 || *outlier == first || (restarts && *outlier == restart))
            ++restarts, restart = *outlier;
        else
            ++jumps;
        begin_run(*outlier);
        return advance(1, frame);
    }
    ++(is_recent(psn) ? repeats : strays);
    outlier_ = psn;
}

void PsnHistory::begin_run(wire::Psn psn) noexcept {
    longest_run_ = longest_run();
    run_ = 1, newest_ = psn, tracking_ = true;
    absent_.reset();
    outlier_.reset();
}

void PsnHistory::advance(std::int32_t step, std::uint64_t frame) noexcept {
    if (step > 1 && gaps++ == 0) first_gap_frame = frame;
    missing += step - 1, run_ += step;
    for (std::int32_t i = 1; i <= step; ++i) absent_[(newest_ + i).value() % window] = i < step;
    wraps += (newest_ + step).value() < newest_.value();
    newest_ = newest_ + step;
}

bool PsnHistory::fills_gap(wire::Psn psn) noexcept {
    if (!absent_[psn.value() % window]) return false;
    absent_[psn.value() % window] = false;
    --missing, ++reordered;
    return true;
}

std::string PsnHistory::to_text() const {
    if (is_constant()) return fmt::format("always {}: it does not count", first.value());
    std::string text =
        packets == 1 ? std::to_string(first.value()) : fmt::format("{} to {}", first.value(), newest_.value());
    if (wraps) text += ", " + counted(wraps, "wrap");
    if (gaps)
        text += fmt::format(", {} (first at frame {}), {} missing", counted(gaps, "gap"), first_gap_frame, missing);
    else if (packets > 1)
        text += ", no gaps";
    if (reordered) text += fmt::format(", {} out of order", reordered);
    if (repeats) text += fmt::format(", {} repeated", repeats);
    if (strays) text += ", " + counted(strays, "stray");
    if (jumps) text += fmt::format(", {} ahead by more than {}", counted(jumps, "jump"), window);
    if (restarts)
        text += fmt::format(", {} at {} after up to {} packets", counted(restarts, "restart"), restart.value(),
                            longest_run());
    return text;
}

}  // namespace rocerx::diagnose
