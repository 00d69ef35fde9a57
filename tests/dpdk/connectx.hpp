// A stand-in for a ConnectX under the mlx5 driver. The linker's --wrap sends its port's control calls here, where
// mlx5's rules are enforced; frames travel through a real net_ring port.
#pragma once

#include <deque>
#include <functional>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "dpdk/compat.hpp"
#include "dpdk/interface.hpp"
#include "dpdk/pool.hpp"
#include "dpdk/ring.hpp"

namespace rocerx::dpdk::test {

using Bytes = std::vector<std::uint8_t>;

/// A flow rule as the card keeps it.
struct InstalledRule {
    struct Item {
        rte_flow_item_type type;
        Bytes value, mask;  ///< over the header on the wire
    };
    std::uint32_t group, priority;
    std::vector<Item> items;
    std::vector<std::uint16_t> queues;
    std::optional<std::uint32_t> jump;

    bool matches(const Bytes& frame) const;
};

/// How a received frame lies in its mbufs.
enum class Shape { plain, external, chained, no_slack, stripped_vlan };

struct Card {
    int generation = 5;  ///< from 6 on it matches the BTH
    unsigned max_rx_queues = 16, max_tx_queues = 16;
    std::uint16_t mtu = 1500;
    bool groups = true;  ///< some firmware has only group 0 once RoCE is off
    unsigned max_rules = 4096;
    bool rss_rules = true;
    Shape shape = Shape::plain;
};

class Connectx {
public:
    explicit Connectx(Card card = {});
    ~Connectx();

    /// Null for a port that is no double.
    static Connectx* at(std::uint16_t port);

    const std::string& device() const { return device_; }

    /// A frame from the wire. Waits for room in its queue, unless `drop_when_full`. Returns that queue.
    std::optional<unsigned> arrive(const Bytes& frame, const std::function<void(rte_mbuf&)>& mark = {});
    /// What was transmitted since the last call.
    std::vector<Bytes> sent();
    void count(const std::string& counter, std::uint64_t more);
    CounterValues counters();

    // The driver's side. Each returns 0 or a negative errno.
    void describe(rte_eth_dev_info& info) const;
    int isolate(bool on);
    int configure(unsigned rx_queues, unsigned tx_queues, const rte_eth_conf& conf);
    int set_mtu(std::uint16_t mtu);
    int set_up_rx_queue(unsigned queue, unsigned descriptors, rte_mempool* pool);
    int set_up_tx_queue(unsigned queue);
    int start();
    void stop();
    int create(const rte_flow_attr& attributes, const rte_flow_item* items, const rte_flow_action* actions,
               const char*& cause);

    Card card;
    bool isolated = false, started = false, link_up = true, drop_when_full = false;
    rte_eth_conf conf{};
    std::vector<InstalledRule> rules;
    std::vector<Bytes> to_kernel;

private:
    struct Queue {
        Ring in{32768, Threads::one, Threads::one}, out{4096, Threads::one, Threads::one};
        rte_mempool* pool = nullptr;
        unsigned descriptors = 0;
        std::vector<rte_mbuf*> posted;  ///< a started queue always holds one mbuf for each descriptor
        bool transmits = false;
        const rte_eth_rxtx_callback* burst_check = nullptr;
    };

    /// Fails the running test, and returns -error.
    static int violation(int error, const char* rule);
    int add_items(InstalledRule& rule, const rte_flow_item* items, const char*& cause) const;
    int add_action(InstalledRule& rule, const rte_flow_action& action, const char*& cause) const;
    std::optional<unsigned> steer(const Bytes& frame, std::uint32_t group = 0) const;
    rte_mbuf* to_mbuf(Bytes frame, rte_mempool* pool) const;

    std::string device_;
    std::uint16_t port_ = 0;
    Pool placeholder_{"double", 1023, 64, -1};  ///< for net_ring, which wants a pool and never uses it
    std::deque<Queue> queues_;
    unsigned rx_queues_ = 0, tx_queues_ = 0;
    std::mutex mutex_;
    CounterValues counters_;
};

/// Makes one of the wrapped calls fail, counting from 0, while it lives.
class FailingCall {
public:
    explicit FailingCall(unsigned index);
    ~FailingCall();
    /// Empty if fewer calls were made.
    const std::string& name() const;
};

}  // namespace rocerx::dpdk::test

extern "C" {
int __real_rte_eth_dev_configure(std::uint16_t, std::uint16_t, std::uint16_t, const rte_eth_conf*);
int __real_rte_eth_rx_queue_setup(std::uint16_t, std::uint16_t, std::uint16_t, unsigned, const rte_eth_rxconf*,
                                  rte_mempool*);
int __real_rte_eth_tx_queue_setup(std::uint16_t, std::uint16_t, std::uint16_t, unsigned, const rte_eth_txconf*);
}
