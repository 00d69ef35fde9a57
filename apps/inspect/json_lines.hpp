// The output of `inspect --json`.
#pragma once

#include <unordered_map>

#include "inspect/judge.hpp"
#include "inspect/ordered_lines.hpp"

namespace rocerx::app {

class JsonLines {
public:
    explicit JsonLines(const Config& config);

    void put(const FrameFacts& facts, const diagnose::Fault* fault);

private:
    std::unordered_map<const StreamConfig*, std::string> names_;  ///< as JSON
    std::string line_;
    OrderedLines lines_;
};

}  // namespace rocerx::app
