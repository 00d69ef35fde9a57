#include "dpdk/transmitter.hpp"

#include <thread>

#include "dpdk/burst.hpp"
#include "dpdk/messages.hpp"

namespace rocerx::dpdk {
namespace {

/// Stopping a port discards what its ring still holds, and not every driver can say when that is empty.
constexpr std::chrono::milliseconds linger{100};
/// Far longer than a memif handshake takes.
constexpr std::chrono::seconds redial_interval{2};

PortPlan plan_for(const TransmitterOptions& options) {
    const PortConfig config{.device = options.device, .udp_port = options.udp_port};
    const std::uint32_t mtu = std::max(options.frame_size, wire::ethernet_size) - wire::ethernet_size;
    PortPlan plan = plan_port(config, find_device(options.device), mtu, 1);
    if (plan.tx_queues == 0) check(-ENOTSUP, plan.config.name, "transmit");
    for (const auto& warning : plan.warnings) tell(options.log, Severity::warning, plan.config.name, warning);
    return plan;
}

}  // namespace

class Transmitter::Implementation {
public:
    explicit Implementation(const TransmitterOptions& options) : log_{options.log}, plan_{plan_for(options)} {}
    Implementation(const Implementation&) = delete;
    Implementation& operator=(const Implementation&) = delete;

    ~Implementation() {
        if (used_) {
            const auto deadline = std::chrono::steady_clock::now() + linger;
            while (!flush() && std::chrono::steady_clock::now() < deadline) std::this_thread::yield();
            std::this_thread::sleep_for(linger);
        }
        replies_.release();
        free_mbufs({mbufs_.data() + sent_, held_ - sent_});
    }

    const Port& port() const noexcept { return port_; }

    bool link_up() noexcept {
        const bool up = port_.link_speed().has_value();
        was_up_ |= up;
        if (const auto now = std::chrono::steady_clock::now(); !was_up_ && now - dialled_ > redial_interval) {
            port_.redial();
            dialled_ = now;
        }
        return up;
    }

    std::span<std::uint8_t* const> reserve() noexcept {
        register_this_thread();
        if (!flush()) return {};
        if (sent_ > 0) {
            std::copy(mbufs_.begin() + sent_, mbufs_.begin() + held_, mbufs_.begin());
            held_ -= sent_;
            sent_ = filled_ = 0;
        }
        if (held_ < max_burst && !port_.pool().allocate(std::span{mbufs_}.subspan(held_))) return {};
        held_ = max_burst;
        for (std::size_t i = 0; i < max_burst; ++i) room_[i] = rte_pktmbuf_mtod(mbufs_[i], std::uint8_t*);
        return room_;
    }

    void send(std::span<const std::uint32_t> sizes) noexcept {
        for (const std::uint32_t size : sizes) {
            rte_mbuf& mbuf = *mbufs_[filled_++];
            mbuf.pkt_len = mbuf.data_len = size;
        }
        used_ = true;
        flush();
    }

    bool flush() noexcept {
        if (sent_ == filled_) return true;
        sanitizer::giving({&mbufs_[sent_], filled_ - sent_});
        const auto held = InterruptGate::hold(port_.gate());
        sent_ += rte_eth_tx_burst(port_.id(), 0, &mbufs_[sent_], filled_ - sent_);
        return sent_ == filled_;
    }

    std::size_t mbufs_in_use() const noexcept {
        return rte_mempool_in_use_count(port_.pool().get()) - (held_ - filled_);
    }

    std::span<const wire::Frame> receive() noexcept {
        replies_.release();
        if (plan_.rx_queues == 0) return {};
        const auto held = InterruptGate::hold(port_.gate());
        const unsigned count = rte_eth_rx_burst(port_.id(), 0, replies_.room().data(), burst_size);
        return count ? replies_.view(count, {}) : std::span<const wire::Frame>{};
    }

private:
    const Log log_;
    const PortPlan plan_;
    Port port_{plan_, log_};
    Burst replies_{port_, burst_size};
    /// Up to sent_ the port's, then up to filled_ pending, then up to held_ empty.
    std::array<rte_mbuf*, max_burst> mbufs_{};
    std::size_t sent_ = 0, filled_ = 0, held_ = 0;
    std::array<std::uint8_t*, max_burst> room_{};
    bool used_ = false, was_up_ = false;
    std::chrono::steady_clock::time_point dialled_ = std::chrono::steady_clock::now();
};

Transmitter::Transmitter(const TransmitterOptions& options)
    : implementation_{std::make_unique<Implementation>(options)} {}

Transmitter::~Transmitter() = default;

MacAddress Transmitter::mac() const noexcept { return implementation_->port().plan().device.mac; }
bool Transmitter::link_up() const noexcept { return implementation_->link_up(); }
std::span<std::uint8_t* const> Transmitter::reserve() noexcept { return implementation_->reserve(); }
void Transmitter::send(std::span<const std::uint32_t> sizes) noexcept { implementation_->send(sizes); }
std::size_t Transmitter::mbufs_in_use() const noexcept { return implementation_->mbufs_in_use(); }
bool Transmitter::flush() noexcept { return implementation_->flush(); }
std::span<const wire::Frame> Transmitter::receive() noexcept { return implementation_->receive(); }

}  // namespace rocerx::dpdk
