#pragma once

#include <rocerx/config.hpp>
#include <string>
#include <vector>

namespace rocerx {

/// Starts DPDK's Environment Abstraction Layer, and ends it when destroyed. A process can do that once. Make it on
/// the main thread, which DPDK pins to the main lcore, and let it outlive every running receiver. A program that
/// calls rte_eal_init itself needs none.
///
/// The options are the configuration's `eal`, overridden option by option by the arguments; the choice of lcores, of
/// memory and of devices each counts as one option. Under --no-huge, -m defaults to what the pipeline's pools need.
/// Throws ConfigError for options that DPDK refuses and Error for any other failure, with DPDK's own reasons.
class Eal {
public:
    /// `arguments` are EAL options, with no program name ahead of them.
    explicit Eal(const Config& config, const std::vector<std::string>& arguments = {});
    /// Takes main()'s arguments up to a `--`, or all of them if there is none.
    Eal(const Config& config, int argc, const char* const* argv);
    Eal(const Eal&) = delete;
    Eal& operator=(const Eal&) = delete;
    ~Eal();

    /// The arguments behind the `--`, which are the program's own. Any thread.
    const std::vector<std::string>& remaining() const noexcept { return remaining_; }

private:
    std::vector<std::string> remaining_;
};

}  // namespace rocerx
