#include "diagnose/host.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <fstream>
#include <sstream>

namespace rocerx::diagnose {
namespace {

namespace fs = std::filesystem;

/// Empty unless the text is a PCI address, with or without its domain and driver arguments.
std::string pci_address(const std::string& text) {
    const std::string name = text.substr(0, text.find(','));
    std::istringstream input{std::ranges::count(name, ':') == 1 ? "0:" + name : name};
    unsigned domain = 0, bus = 0, device = 0, function = 0;
    char first = 0, second = 0, dot = 0;
    input >> std::hex >> domain >> first >> bus >> second >> device >> dot >> function;
    if (!input || !input.eof() || first != ':' || second != ':' || dot != '.') return {};
    return fmt::format("{:04x}:{:02x}:{:02x}.{:x}", domain, bus, device, function);
}

fs::path first_in(const fs::path& folder) {
    const auto entries = list_folder(folder);
    return entries.empty() ? fs::path{} : entries.front();
}

std::vector<std::string> either_values(const Config& config, std::string_view one, std::string_view other) {
    auto values = eal_values(config, one);
    std::ranges::copy(eal_values(config, other), std::back_inserter(values));
    return values;
}

}  // namespace

std::string read_text(const fs::path& file) {
    std::ostringstream contents;
    contents << std::ifstream{file}.rdbuf();
    std::string text = contents.str();
    if (text.ends_with('\n')) text.pop_back();
    return text;
}

std::optional<std::uint64_t> read_number(const fs::path& file) {
    const std::string text = read_text(file);
    if (text.empty() || !std::isdigit(static_cast<unsigned char>(text[0]))) return std::nullopt;
    return std::strtoull(text.c_str(), nullptr, 0);
}

std::string read_labelled(const fs::path& file, std::string_view label) {
    const std::string text = read_text(file);
    const std::size_t at = text.find(label);
    if (at == text.npos) return {};
    const std::size_t begin = std::min(text.find_first_not_of(" \t", at + label.size()), text.size());
    return text.substr(begin, text.find('\n', begin) - begin);
}

std::vector<fs::path> list_folder(const fs::path& folder) {
    std::vector<fs::path> entries;
    std::error_code error;
    for (fs::directory_iterator entry{folder, error}; entry != fs::directory_iterator{}; entry.increment(error))
        entries.push_back(*entry);
    std::ranges::sort(entries);
    return entries;
}

std::set<unsigned> parse_cpu_list(const std::string& text) {
    constexpr unsigned most_cpus = 8192;
    std::set<unsigned> cpus;
    std::istringstream input{text};
    for (unsigned first = 0; input >> first; input.ignore()) {
        unsigned last = first;
        if (input.peek() == '-') input.ignore() >> last;
        for (unsigned cpu = first; cpu <= std::min(last, most_cpus); ++cpu) cpus.insert(cpu);
    }
    return cpus;
}

std::vector<std::string> eal_values(const Config& config, std::string_view option) {
    std::vector<std::string> values;
    const std::string joined = std::string{option} + (option.starts_with("--") ? "=" : "");
    for (auto word = config.eal.begin(); word != config.eal.end(); ++word) {
        if (*word == option)
            values.push_back(word + 1 == config.eal.end() || word[1].starts_with('-') ? "" : word[1]);
        else if (word->starts_with(joined))
            values.push_back(word->substr(joined.size()));
    }
    return values;
}

std::string Card::driver() const {
    std::error_code unbound;
    return fs::read_symlink(folder / "driver", unbound).filename();
}

bool Card::has_dpdk_driver() const {
    const std::string name = driver();
    return name == "vfio-pci" || name == "igb_uio" || name == "uio_pci_generic";
}

fs::path Card::interface() const { return first_in(folder / "net"); }

fs::path Card::rdma_port() const {
    const fs::path device = first_in(folder / "infiniband");
    return device.empty() ? device : first_in(device / "ports");
}

double Card::link_speed() const {
    return interface().empty() ? 0 : read_number(interface() / "speed").value_or(0) / 1e3;
}

std::vector<Card> find_cards(const Config& config, const fs::path& root) {
    const fs::path devices = root / "sys/bus/pci/devices";
    std::vector<Card> cards;
    if (!eal_values(config, "--no-pci").empty()) return cards;
    bool named = !eal_values(config, "--vdev").empty();
    const auto add = [&](const std::string& device, std::size_t port) {
        named |= !device.empty();
        const std::string address = pci_address(device);
        if (!address.empty() && std::ranges::find(cards, address, &Card::address) == cards.end())
            cards.push_back({address, devices / address, port});
    };
    for (std::size_t port = 0; port < config.ports.size(); ++port) add(config.ports[port].device, port);
    for (const std::string& device : either_values(config, "-a", "--allow")) add(device, 0);
    if (named) return cards;

    std::set<std::string> blocked;
    for (const std::string& device : either_values(config, "-b", "--block")) blocked.insert(pci_address(device));
    for (const fs::path& folder : list_folder(devices)) {
        const Card card{folder.filename(), folder};
        const bool is_network = read_number(folder / "class").value_or(0) >> 16 == 2;
        if (is_network && (card.is_mellanox() || card.has_dpdk_driver()) && !blocked.contains(card.address))
            cards.push_back(card);
    }
    return cards;
}

}  // namespace rocerx::diagnose
