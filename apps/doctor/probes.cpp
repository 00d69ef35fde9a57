#include "doctor/probes.hpp"

#include <fmt/core.h>
#include <infiniband/verbs.h>

#include <algorithm>
#include <chrono>

#include "kernels/kernel.hpp"
#include "wire/frame.hpp"
#include "wire/opcode.hpp"

namespace rocerx::app {
namespace {

constexpr std::uint32_t headers_size = wire::ipv4_size + wire::udp_size + wire::bth_size + wire::deth_size;

std::uint32_t usual_payload(const Config& config) {
    if (config.streams.empty()) return 920;
    const StreamConfig& stream = config.streams.front();
    return stream.message_size ? std::min<std::uint64_t>(stream.message_size, stream.path_mtu) : stream.path_mtu;
}

/// Packets a second, in the best of a few passes from a ring of frames into more memory than a cache holds.
double kernel_rate(const kernels::Kernel& kernel, std::uint32_t payload) {
    constexpr std::size_t ring = 512, stride = 4352, passes = 5, most_packets = 1 << 18;
    const std::vector<std::uint8_t> frames((ring + 1) * stride, 0x45);
    std::vector<std::uint8_t> buffer(128 << 20);
    const std::size_t packets = std::min(buffer.size() / payload, most_packets);
    const auto frame = [&](std::size_t i) { return &frames[kernels::slack + i % ring * stride]; };
    double best = 0;
    for (std::size_t pass = 0; pass < passes; ++pass) {
        kernels::Carry carry;
        const auto start = std::chrono::steady_clock::now();
        for (std::size_t i = 0; i < packets; ++i)
            kernel.icrc_and_copy({frame(i), headers_size + payload, false}, &buffer[i * payload],
                                 frame(i) + headers_size, payload, carry, frame(i + 1));
        kernels::flush(carry), kernels::fence();
        best =
            std::max(best, packets / std::chrono::duration<double>{std::chrono::steady_clock::now() - start}.count());
    }
    return best;
}

}  // namespace

diagnose::HostFinding measure_kernel(const Config& config, double gigabits) {
    constexpr unsigned framing = wire::ethernet_size + wire::icrc_size + 24;  // with the FCS, the preamble and the gap
    const kernels::Kernel& kernel = kernels::choose(config.kernel);
    const std::uint32_t payload = usual_payload(config);
    const double rate = kernel_rate(kernel, payload), reach = rate * 8 * (payload + headers_size + framing) / 1e9;
    const bool shared = !config.streams.empty() && config.streams.front().lcores.size() > 1;
    diagnose::HostFinding finding{
        Severity::info, "kernel",
        fmt::format("{} checks and copies {}-byte payloads at {:.1f} Mpps on this core ({:.0f} Gb/s on the wire), "
                    "before any other work",
                    kernel.name, payload, rate / 1e6, reach)};
    if (reach >= gigabits || shared) return finding;
    finding.severity = Severity::warning;
    finding.text +=
        fmt::format("; for the link's {:g} Gb/s, give the stream more `lcores` or send larger packets", gigabits);
    return finding;
}

std::optional<diagnose::HostFinding> ask_verbs(const diagnose::Card& card, const Config& config) {
    const std::string name = card.rdma_port().parent_path().parent_path().filename();
    if (name.empty() || !card.is_mellanox()) return std::nullopt;
    int count = 0;
    const std::unique_ptr<ibv_device* [], decltype(&ibv_free_device_list)> devices {
        ibv_get_device_list(&count), ibv_free_device_list
    };
    for (int i = 0; devices && i < count; ++i) {
        if (name != ibv_get_device_name(devices[i])) continue;
        const std::unique_ptr<ibv_context, decltype(&ibv_close_device)> context{ibv_open_device(devices[i]),
                                                                                ibv_close_device};
        ibv_port_attr port{};
        if (!context || ibv_query_port(context.get(), 1, &port) != 0) break;
        return diagnose::roce_finding(card, config, port.gid_tbl_len > 0, "the GID table in libibverbs");
    }
    return std::nullopt;
}

std::string card_counters(const diagnose::Card& card) {
    constexpr std::pair<std::string_view, std::string_view> counters[] = {
        {"counters/port_rcv_packets", "RoCE packets that the card kept; if this rises, they do not reach rocerx"},
        {"hw_counters/rx_icrc_encapsulated", "packets with a wrong ICRC; some cards drop them and leave this 0"},
        {"hw_counters/out_of_buffer", "packets dropped for want of a verbs receive buffer"},
        {"hw_counters/out_of_sequence", "requests ahead of the expected PSN"},
        {"hw_counters/duplicate_request", "requests that were executed before"},
        {"hw_counters/rx_write_requests", "WRITEs received"},
        {"hw_counters/np_ecn_marked_roce_packets", "packets marked Congestion Experienced"},
        {"hw_counters/np_cnp_sent", "congestion notifications sent"},
        {"hw_counters/rp_cnp_handled", "congestion notifications acted on"},
        {"hw_counters/rp_cnp_ignored", "congestion notifications ignored"}};
    const std::filesystem::path port = card.rdma_port();
    if (port.empty()) return {};
    std::string rows;
    for (const auto& [file, meaning] : counters)
        if (const auto count = diagnose::read_number(port / file))
            rows += fmt::format("  {:<28}{:>12}  {}\n", file.substr(file.find('/') + 1), *count, meaning);
    if (rows.empty()) return {};
    return fmt::format("\nCounters of {}'s own RDMA engine, not of rocerx:\n{}", card.address, rows);
}

}  // namespace rocerx::app
