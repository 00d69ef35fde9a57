// Lcores that share the ICRC and copy work of another lcore's pipeline.
#pragma once

#include <memory>

namespace rocerx::pipeline {

/// Work that no helper takes is done by the pipeline itself, so helpers may start late, stop early or share a CPU.
class Crew {
public:
    explicit Crew(unsigned helpers);
    ~Crew();

    /// Does some of the waiting work; false if there was none. Helper `index` calls it in a loop.
    bool help(unsigned index) noexcept;
};

}  // namespace rocerx::pipeline
