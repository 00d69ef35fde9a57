// A port for a sender, which builds its frames straight into mbufs.
#pragma once

#include <memory>
#include <rocerx/config.hpp>
#include <rocerx/log.hpp>
#include <span>
#include <string>

#include "wire/frame.hpp"

namespace rocerx::dpdk {

struct TransmitterOptions {
    std::string device;                               ///< as in PortConfig; empty: the EAL's only port
    std::uint32_t frame_size = wire::max_frame_size;  ///< the longest frame to send; the MTU is raised to fit it
    std::uint16_t udp_port = roce_udp_port;           ///< where replies arrive
    Log log;
};

/// Never drops a frame: what the port will not take yet stays pending, and holds back the next reserve(). It needs a
/// running EAL for all its life. One thread at a time, which need not be an lcore.
class Transmitter {
public:
    static constexpr std::size_t max_burst = 64;

    /// Starts the port. Throws as Engine does.
    explicit Transmitter(const TransmitterOptions& options);
    /// Gives the NIC a moment to send what it has taken, and stops the port.
    ~Transmitter();

    MacAddress mac() const noexcept;
    /// False until a NIC has its link, or a memif its peer; until then, calling it keeps a memif client trying.
    /// Not for the hot path.
    bool link_up() const noexcept;

    /// Room for max_burst frames of `frame_size`, each with kernels::slack on either side. Empty while the port pushes
    /// back: call it again.
    std::span<std::uint8_t* const> reserve() noexcept;
    /// Sends the first sizes.size() frames of the last reserve(), in order.
    void send(std::span<const std::uint32_t> sizes) noexcept;
    /// Offers the pending frames to the port again; true once there are none.
    bool flush() noexcept;

    /// The mbufs that hold a frame anywhere, or sit in a NIC's rings. Not for the hot path.
    std::size_t mbufs_in_use() const noexcept;

    /// The frames that have arrived, valid until the next call.
    std::span<const wire::Frame> receive() noexcept;

private:
    class Implementation;
    std::unique_ptr<Implementation> implementation_;
};

/// Two virtual ports joined back to back in this process. Frames cross without a copy, and a full link pushes back.
/// Make it after the EAL, and destroy it after the users of its ports. Stop the receiver before destroying the
/// Transmitter, whose mbufs it reads.
class VirtualLink {
public:
    /// `name` tells several links apart. Throws Error.
    explicit VirtualLink(const std::string& name = "link");
    ~VirtualLink();

    /// For TransmitterOptions::device and PortConfig::device.
    const std::string& sender_device() const noexcept;
    const std::string& receiver_device() const noexcept;

private:
    class Implementation;
    std::unique_ptr<Implementation> implementation_;
};

}  // namespace rocerx::dpdk
