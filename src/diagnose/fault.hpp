// Why one frame was dropped, in words.
#pragma once

#include <rocerx/config.hpp>
#include <rocerx/counters.hpp>
#include <string>
#include <string_view>
#include <tuple>

namespace rocerx::diagnose {

/// None of these holds a quote, a backslash or text of the user's, so they go into JSON as they are.
struct Finding {
    std::string_view field;
    std::string seen, expected;
    std::string_view advice;     ///< the likely cause or the cure; may be empty
    std::string_view diagnosis;  ///< a stable name for the sender's mistake, where it can be named
};

struct Fault : Finding {
    Drop reason;
    const StreamConfig* stream;  ///< if the frame got as far as one

    /// Faults of one kind differ only in their values.
    auto kind() const { return std::tuple{reason, stream, field, diagnosis}; }
    /// Such as "wrong_qkey on stream radar".
    std::string title() const;
    /// Such as "Q_Key is 0x2, expected 0x1", and the advice.
    std::string words() const;
};

}  // namespace rocerx::diagnose
