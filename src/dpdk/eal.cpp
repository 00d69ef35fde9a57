#include <fmt/format.h>
#include <rte_eal.h>
#include <rte_errno.h>
#include <rte_log.h>

#include <algorithm>
#include <cstdio>
#include <mutex>
#include <rocerx/eal.hpp>
#include <rocerx/error.hpp>

#include "dpdk/compat.hpp"
#include "dpdk/eal_arguments.hpp"

namespace rocerx {
namespace {

/// While it lives, keeps DPDK's error lines, since rte_errno alone seldom names the cause. They still reach the
/// stream that DPDK writes to.
class ErrorLines {
public:
    ErrorLines() : stream_{fopencookie(this, "w", {.write = take})} { rte_openlog_stream(stream_); }
    ErrorLines(const ErrorLines&) = delete;
    ErrorLines& operator=(const ErrorLines&) = delete;
    ~ErrorLines() {
        rte_openlog_stream(previous_);
        if (stream_) std::fclose(stream_);
    }

    std::string text() {
        const std::lock_guard lock{mutex_};
        return fmt::format("{}", fmt::join(lines_, "; "));
    }

private:
    static ssize_t take(void* cookie, const char* data, std::size_t size) {
        auto& self = *static_cast<ErrorLines*>(cookie);
        std::fwrite(data, 1, size, self.previous_);
        std::string line{data, size};
        std::erase(line, '\n');
        if (line.ends_with('.')) line.pop_back();
        if (line.starts_with("EAL: ")) line.erase(0, 5);
        const std::lock_guard lock{self.mutex_};
        if (rte_log_cur_msg_loglevel() <= static_cast<int>(RTE_LOG_ERR)) self.lines_.push_back(std::move(line));
        return static_cast<ssize_t>(size);
    }

    std::FILE* previous_ = rte_log_get_stream();
    std::FILE* stream_;
    std::mutex mutex_;
    std::vector<std::string> lines_;
};

std::string_view advice(std::string_view cause) {
    const auto has = [&](std::string_view text) { return cause.find(text) != std::string_view::npos; };
    if (has("another primary process")) return ". Give each process a --file-prefix of its own, or --no-shconf";
    if (has("hugepage")) return ". Reserve hugepages (sysctl vm.nr_hugepages=1024), or pass --no-huge";
    return "";
}

const char* const* end_of_eal_options(int argc, const char* const* argv) {
    return std::find(argv + std::min(argc, 1), argv + argc, std::string_view{"--"});
}

bool has_memif_port() noexcept {
    std::uint16_t id = 0;
    RTE_ETH_FOREACH_DEV(id) {
        rte_eth_dev_info info{};
        if (rte_eth_dev_info_get(id, &info) == 0 && std::string_view{info.driver_name} == "net_memif") return true;
    }
    return false;
}

}  // namespace

Eal::Eal(const Config& config, const std::vector<std::string>& arguments) {
    auto words = dpdk::eal_arguments(config, arguments);
    const std::string given = fmt::format("{}", fmt::join(words, " "));
    // The EAL keeps pointers into its arguments, such as the name for syslog, until the process ends.
    static std::vector<std::vector<std::string>> kept;
    words.insert(words.begin(), "rocerx");
    std::vector<char*> argv;
    for (auto& word : kept.emplace_back(std::move(words))) argv.push_back(word.data());
    argv.push_back(nullptr);

    ErrorLines errors;
    if (rte_eal_init(static_cast<int>(argv.size() - 1), argv.data()) >= 0) return;
    const int error = rte_errno;
    if (error == EALREADY) throw Error{"DPDK's EAL was started before, and a process can start it only once"};
    const std::string lines = errors.text(), cause = lines.empty() ? rte_strerror(error) : lines;
    const auto message = fmt::format("cannot start DPDK's EAL with '{}': {}{}", given, cause, advice(cause));
    if (error == EINVAL) throw ConfigError{message};
    throw Error{message};
}

Eal::Eal(const Config& config, int argc, const char* const* argv)
    : Eal{config, std::vector<std::string>(argv + std::min(argc, 1), end_of_eal_options(argc, argv))} {
    if (const auto* end = end_of_eal_options(argc, argv); end != argv + argc) remaining_.assign(end + 1, argv + argc);
}

// memif leaves an interrupt source behind in the EAL's memory. The cleanup unmaps that memory while the interrupt
// thread may still read it, so with such a port the rest is left to the end of the process.
Eal::~Eal() {
    if (!has_memif_port()) {
        rte_eal_cleanup();
        return;
    }
    std::uint16_t id = 0;
    RTE_ETH_FOREACH_DEV(id) rte_eth_dev_close(id);
}

}  // namespace rocerx
