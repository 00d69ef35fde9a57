#include <rocerx/receiver.hpp>

#include "receiver/pool.hpp"
#include "receiver/source.hpp"

namespace rocerx {
namespace {

void request(const receiver::Pool& pool, pipeline::Request request) {
    receiver::Hub& hub = pool.hub();
    const std::shared_lock lock{hub.source_mutex};
    if (hub.source) hub.source->request(pool.index(), request);
}

}  // namespace

const StreamConfig& Stream::config() const noexcept { return pool_->config(); }

std::optional<Buffer> Stream::next() const { return pool_->next(std::chrono::nanoseconds::max()).buffer; }

Next Stream::next(std::chrono::nanoseconds timeout) const { return pool_->next(timeout); }

int Stream::fd() const { return pool_->fd(); }

void Stream::flush() const { request(*pool_, pipeline::Request::flush); }

void Stream::resync() const { request(*pool_, pipeline::Request::resync); }

}  // namespace rocerx
