// In a file of its own, so that only a program that makes a link needs the net_ring driver to link.
#include "dpdk/compat.hpp"
// compat.hpp comes first.
#include <rte_eth_ring.h>

#include "dpdk/messages.hpp"
#include "dpdk/pool.hpp"
#include "dpdk/ring.hpp"
#include "dpdk/transmitter.hpp"

namespace rocerx::dpdk {
namespace {

/// Few enough that the frames in flight stay in the cache.
constexpr std::size_t link_frames = 2048;

/// One direction of the link.
struct Wire {
    Ring ring{link_frames, Threads::one, Threads::one};

    ~Wire() {
        while (auto* mbuf = static_cast<rte_mbuf*>(ring.pop())) free_mbufs({&mbuf, 1});
        Pool::sweep();
    }
};

class End {
public:
    End(const std::string& name, const Wire& in, const Wire& out) : device_{"net_ring_" + name} {
        rte_ring *receive = in.ring.get(), *transmit = out.ring.get();
        if (rte_eth_from_rings(name.c_str(), &receive, 1, &transmit, 1, SOCKET_ID_ANY) < 0)
            check(-rte_errno, device_, "make it");
    }
    End(const End&) = delete;
    End& operator=(const End&) = delete;
    ~End() { rte_eal_hotplug_remove("vdev", device_.c_str()); }

    const std::string& device() const noexcept { return device_; }

private:
    std::string device_;
};

}  // namespace

class VirtualLink::Implementation {
public:
    explicit Implementation(const std::string& name)
        : sender{name + "_tx", back, forth}, receiver{name + "_rx", forth, back} {}

    Wire forth, back;
    End sender, receiver;
};

VirtualLink::VirtualLink(const std::string& name) : implementation_{std::make_unique<Implementation>(name)} {}

VirtualLink::~VirtualLink() = default;

const std::string& VirtualLink::sender_device() const noexcept { return implementation_->sender.device(); }
const std::string& VirtualLink::receiver_device() const noexcept { return implementation_->receiver.device(); }

}  // namespace rocerx::dpdk
