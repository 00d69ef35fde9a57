// Where a receiver's frames come from: live ports or a capture.
#pragma once

#include <exception>
#include <functional>
#include <memory>
#include <rocerx/receiver.hpp>
#include <vector>

#include "diagnose/drop_watch.hpp"
#include "pipeline/pipeline.hpp"
#include "receiver/memory.hpp"

namespace rocerx::receiver {

/// What a source works with. It must last until the source has stopped.
struct Wiring {
    std::vector<Pool*> pools;  ///< in the configuration's order
    diagnose::DropWatch* drops;
    /// For a source that ends by itself: called on its thread after the last delivery, with its failure if any.
    std::function<void(std::exception_ptr)> ended;
};

/// Runs the pipelines. Any thread may call the members from statistics() on, at any time.
class Source {
public:
    virtual ~Source() = default;

    virtual MemoryNeeds memory_needs() const = 0;
    /// The CPUs on which it spins.
    virtual std::vector<unsigned> cpus() const { return {}; }

    /// Returns once frames are being taken.
    virtual void start(const Wiring& wiring) = 0;
    virtual std::size_t poll() = 0;
    /// Delivers the open buffers. Nothing is delivered after it.
    virtual void stop() noexcept = 0;

    virtual Statistics statistics() const = 0;
    virtual void request(std::size_t stream, pipeline::Request request) = 0;
    /// Logs what has changed; about once a second.
    virtual void watch() = 0;
};

// `config` must outlive the source.
std::unique_ptr<Source> open_ports(const Config& config, const ReceiverOptions& options);
std::unique_ptr<Source> open_capture(const Config& config, const ReceiverOptions& options);

std::string plan_ports(const Config& config, const ReceiverOptions& options);

}  // namespace rocerx::receiver
