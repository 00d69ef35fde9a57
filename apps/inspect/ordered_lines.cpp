#include "inspect/ordered_lines.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <rocerx/error.hpp>

namespace rocerx::app {
namespace {

void check(bool worked, std::string_view what) {
    if (!worked) throw Error{"cannot " + std::string{what} + ": " + std::strerror(errno)};
}

}  // namespace

void print(std::string_view text) {
    check(std::fwrite(text.data(), 1, text.size(), stdout) == text.size(), "write the output");
}

void OrderedLines::put(std::uint64_t number, std::string_view line) {
    if (number < next_) {
        late_.at(number).line = line;
        if (--missing_ == 0) print_spool();
        return;
    }
    if (number == next_ && waiting_.empty()) return pass_on(line);
    if (number - next_ >= waiting_.size()) waiting_.resize(number - next_ + 1);
    waiting_[number - next_] = line;
    for (; !waiting_.empty() && (!waiting_.front().empty() || waiting_.size() > max_waiting); waiting_.pop_front())
        pass_on(waiting_.front());
}

void OrderedLines::pass_on(std::string_view line) {
    const std::uint64_t number = next_++;
    if (line.empty()) late_[number].offset = spool_size_, ++missing_;
    if (missing_ == 0) return print(line);
    if (!spool_) spool_.reset(std::tmpfile());
    check(spool_ && std::fwrite(line.data(), 1, line.size(), spool_.get()) == line.size(), "write a temporary file");
    spool_size_ += line.size();
}

void OrderedLines::print_spool() {
    check(std::fseek(spool_.get(), 0, SEEK_SET) == 0, "write a temporary file");
    std::uint64_t done = 0;
    const auto print_up_to = [&](std::uint64_t end) {
        for (std::array<char, 16384> piece; done < end;) {
            const std::size_t got = std::fread(piece.data(), 1, std::min(piece.size(), end - done), spool_.get());
            check(got > 0, "read a temporary file");
            print({piece.data(), got});
            done += got;
        }
    };
    for (const auto& [number, late] : late_) print_up_to(late.offset), print(late.line);
    print_up_to(spool_size_);
    spool_.reset(), late_.clear(), spool_size_ = 0;
}

}  // namespace rocerx::app
