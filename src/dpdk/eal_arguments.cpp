#include "dpdk/eal_arguments.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <map>
#include <rocerx/error.hpp>

#include "dpdk/sizing.hpp"

namespace rocerx::dpdk {
namespace {

/// An option with its value, in the words that it was given in.
using Option = std::vector<std::string>;

std::vector<Option> split(const std::vector<std::string>& words) {
    std::vector<Option> options;
    for (const auto& word : words) {
        if (word.starts_with('-')) {
            options.push_back({word});
        } else if (!options.empty() && options.back().size() == 1) {
            options.back().push_back(word);
        } else {
            throw ConfigError{fmt::format("'{}' is no EAL option; put the program's own arguments behind '--'", word)};
        }
    }
    return options;
}

/// What an option decides. Options that contradict each other decide the same thing.
std::string subject(const Option& option) {
    static const std::map<std::string, std::string> groups{
        {"-l", "lcores"},           {"-c", "lcores"},         {"--lcores", "lcores"}, {"-m", "memory"},
        {"--socket-mem", "memory"}, {"--numa-mem", "memory"}, {"-a", "devices"},      {"--allow", "devices"},
        {"--vdev", "devices"},      {"-b", "devices"},        {"--block", "devices"}};
    const std::string& word = option.front();
    const std::string name = word.substr(0, word.starts_with("--") ? word.find('=') : 2);
    const auto group = groups.find(name);
    return group == groups.end() ? name : group->second;
}

bool decides(const std::vector<Option>& options, const std::string& what) {
    return std::ranges::any_of(options, [&](const Option& option) { return subject(option) == what; });
}

void size_af_packet(Option& option, const Config& config) {
    std::string& device = option.back();
    const auto has = [&](std::string_view text) { return device.find(text) != std::string::npos; };
    if (!option.front().starts_with("--vdev") || !has("_af_packet") || has(",framesz=") || has(",blocksz=")) return;
    device += fmt::format(",framesz={},blocksz={}", af_packet_slot_size, af_packet_block_size);
    if (has(",framecnt=")) return;
    std::uint32_t slots = af_packet_block_slots;
    for (const auto& port : ports_of(config)) slots = std::max(slots, port.rx_descriptors);
    device += fmt::format(",framecnt={}", std::bit_ceil(slots));
}

}  // namespace

std::vector<std::string> eal_arguments(const Config& config, const std::vector<std::string>& command_line) {
    const auto overriding = split(command_line);
    auto options = split(config.eal);
    std::erase_if(options, [&](const Option& option) { return decides(overriding, subject(option)); });
    options.insert(options.end(), overriding.begin(), overriding.end());
    if (decides(options, "--no-huge") && !decides(options, "memory"))
        options.push_back({"-m", std::to_string(eal_megabytes(config))});

    std::vector<std::string> words;
    for (auto& option : options) {
        size_af_packet(option, config);
        words.insert(words.end(), option.begin(), option.end());
    }
    return words;
}

}  // namespace rocerx::dpdk
