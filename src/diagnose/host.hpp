// What /proc and /sys say of the host and its network cards.
#pragma once

#include <filesystem>
#include <optional>
#include <rocerx/config.hpp>
#include <set>
#include <string>
#include <vector>

namespace rocerx::diagnose {

/// Without the final newline; empty if the file cannot be read.
std::string read_text(const std::filesystem::path& file);
/// The number that a file starts with, decimal or 0x; empty if it does not, or if it is negative.
std::optional<std::uint64_t> read_number(const std::filesystem::path& file);
/// What follows `label` in a file, up to the end of that line.
std::string read_labelled(const std::filesystem::path& file, std::string_view label);
/// Sorted; none if the folder cannot be read.
std::vector<std::filesystem::path> list_folder(const std::filesystem::path& folder);

/// Reads a list such as "0-3,8".
std::set<unsigned> parse_cpu_list(const std::string& text);

/// The values that the configuration's `eal` gives an option; a flag has an empty one.
std::vector<std::string> eal_values(const Config& config, std::string_view option);

/// A PCI device that the pipeline would use.
struct Card {
    std::string address;           ///< in full, as sysfs spells it
    std::filesystem::path folder;  ///< in sysfs; it may not exist
    std::size_t port = 0;          ///< its index in the configuration

    bool is_mellanox() const { return read_number(folder / "vendor") == 0x15b3; }
    std::string driver() const;
    bool has_dpdk_driver() const;
    /// The folders of its network interface and of its RDMA device's port; empty if it has none.
    std::filesystem::path interface() const;
    std::filesystem::path rdma_port() const;
    /// In Gb/s; 0 if unknown.
    double link_speed() const;
};

/// The cards that the configuration names or, if it names no device, those that the EAL would find.
std::vector<Card> find_cards(const Config& config, const std::filesystem::path& root);

}  // namespace rocerx::diagnose
