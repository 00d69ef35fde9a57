#include "receiver/pool.hpp"

namespace rocerx::receiver {

using placement::BufferState;

Pool::Pool(std::shared_ptr<Hub> hub, std::size_t index, StreamMemory memory, bool waits)
    : hub_{std::move(hub)},
      index_{index},
      memory_{std::move(memory.owner)},
      free_{memory.buffers.size(), dpdk::Threads::many, dpdk::Threads::one},
      full_{memory.buffers.size(), dpdk::Threads::one, dpdk::Threads::many},
      waits_{waits} {
    for (const auto bytes : memory.buffers) free_.push(&buffers_.emplace_back(config(), bytes));
}

BufferState* Pool::acquire() noexcept {
    if (waits_ && free_.size() == 0) wait_for_release();
    return static_cast<BufferState*>(free_.pop());
}

void Pool::deliver(BufferState& buffer) noexcept {
    if (waits_) ++lent_;
    full_.push(&buffer);  // the ring has room for every buffer
    hub_->delivered.ring(Doorbell::of_stream(index_) | Doorbell::any_stream);
    event_.ring();
}

// With nothing lent, the pipeline itself holds every buffer, and no consumer could end the wait.
void Pool::wait_for_release() noexcept {
    const auto ready = [this] { return lent_ == 0 || free_.size() > 0; };
    const auto channel = Doorbell::of_stream(index_);
    stalled_since_ = Clock::now();
    hub_->released.wait(channel, never, [&] { return ready() || patience_.load() != never; });
    hub_->released.wait(channel, patience_, ready);
    stalled_since_ = never;
}

void Pool::stop_waiting(Deadline deadline) noexcept {
    patience_ = deadline;
    hub_->released.ring(Doorbell::of_stream(index_));
}

Clock::duration Pool::stalled_for() const noexcept {
    const auto since = stalled_since_.load();
    return since == never ? Clock::duration::zero() : Clock::now() - since;
}

std::optional<Buffer> Pool::take() {
    auto* state = static_cast<BufferState*>(full_.pop());
    if (!state) return std::nullopt;
    Buffer buffer{{&state->contents, [pool = shared_from_this(), state](const auto*) { pool->release(*state); }}};
    state->seal();
    return buffer;
}

void Pool::release(BufferState& buffer) noexcept {
    if (hub_->ended) return;
    buffer.recycle();
    free_.push(&buffer);
    if (!waits_) return;
    --lent_;
    hub_->released.ring(Doorbell::of_stream(index_));
}

void Pool::clear_event() noexcept {
    event_.clear();
    if (has_news()) event_.ring();
}

// Once there is a descriptor, all waiting goes through it, so that a delivery still needs only one system call.
Next Pool::next(std::chrono::nanoseconds timeout) {
    const auto try_take = [this] {
        Next next{.buffer = take(), .stream = index_};
        if (!next && event_.is_open()) clear_event();
        return next;
    };
    return await_buffer(*hub_, timeout, try_take, [this](Deadline deadline) {
        if (event_.is_open()) return event_.sleep(deadline);
        hub_->delivered.wait(Doorbell::of_stream(index_), deadline, [this] { return has_news(); });
    });
}

}  // namespace rocerx::receiver
