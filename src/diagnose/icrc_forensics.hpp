// Finds the mistake that gives a sender's wrong ICRC, by making each mistake in turn.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "wire/packet.hpp"

namespace rocerx::diagnose {

struct IcrcDiagnosis {
    std::string id;  ///< stable; several mistakes are joined by '+'
    std::string text;
};

class IcrcForensics {
public:
    IcrcForensics();

    /// For a whole packet of `frame` whose ICRC is wrong. Null if no one or two mistakes explain it, as with random
    /// corruption. The result lasts as long as this object.
    const IcrcDiagnosis* examine(const wire::Frame& frame, const wire::Packet& packet);

private:
    const IcrcDiagnosis& describe(std::uint32_t mistakes);

    std::vector<std::uint32_t> recipes_;  ///< the sets of mistakes to try, the last one found first
    std::map<std::uint32_t, IcrcDiagnosis> described_;
    std::uint64_t fruitless_ = 0;  ///< packets examined since the last success
};

}  // namespace rocerx::diagnose
