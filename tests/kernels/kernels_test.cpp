// Every kernel that this CPU runs, against zlib and memcpy.
#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <cstring>
#include <numeric>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "kernels/kernel.hpp"
#include "rocerx/error.hpp"

namespace rocerx::kernels {
namespace {

constexpr std::size_t line = 64;
constexpr std::size_t longest_roce = 4200;  // a 4096-byte payload behind the longest headers
constexpr std::uint8_t guard = 0xa5;

constexpr std::size_t headers_size(bool ipv6) { return ipv6 ? 60 : 40; }

std::uint32_t zlib_icrc(Covered covered) {
    std::uint8_t start[8 + 60];
    const std::size_t headers = headers_size(covered.ipv6);
    std::uint8_t* ip = start + 8;
    std::memset(start, 0xff, 8);
    std::memcpy(ip, covered.ip, headers);
    if (covered.ipv6) {
        ip[0] |= 0x0f;
        for (const int at : {1, 2, 3, 7, 46, 47, 52}) ip[at] = 0xff;
    } else {
        for (const int at : {1, 8, 10, 11, 26, 27, 32}) ip[at] = 0xff;
    }
    return crc32(crc32(0, start, 8 + headers), covered.ip + headers, covered.size - headers);
}

/// Random read-only bytes between two pages that fault.
class Source {
public:
    Source() : mapping_{static_cast<std::uint8_t*>(mmap(nullptr, size + 2 * page_, PROT_NONE, flags, -1, 0))} {
        std::uint8_t* bytes = mapping_ + page_;
        if (mprotect(bytes, size, PROT_WRITE) != 0) throw Error{"cannot map the test's frames"};
        std::generate_n(bytes, size, std::mt19937{1});
        mprotect(bytes, size, PROT_READ);
    }
    Source(const Source&) = delete;
    ~Source() { munmap(mapping_, size + 2 * page_); }

    /// The first and the last place for a frame.
    const std::uint8_t* begin() const { return mapping_ + page_ + slack; }
    const std::uint8_t* end() const { return mapping_ + page_ + size - slack; }
    const std::uint8_t* unreadable() const { return mapping_; }

private:
    static constexpr std::size_t size = 128 << 10;
    static constexpr int flags = MAP_PRIVATE | MAP_ANONYMOUS;
    const std::size_t page_ = sysconf(_SC_PAGESIZE);
    std::uint8_t* mapping_;
};

/// Line-aligned memory between guard bytes, and what it should hold.
class Destination {
public:
    explicit Destination(std::size_t size) : actual_(size + 5 * line), expected_(actual_.size()) {
        origin_ = 3 * line - reinterpret_cast<std::uintptr_t>(actual_.data()) % line;
        reset();
    }

    /// Notes that `from` is to be copied to an offset, and returns the address for that.
    std::uint8_t* expect(std::size_t at, const std::uint8_t* from, std::size_t size) {
        std::memcpy(&expected_[origin_ + at], from, size);
        return &actual_[origin_ + at];
    }

    void reset() {
        std::memset(actual_.data(), guard, actual_.size());
        std::memset(expected_.data(), guard, expected_.size());
    }

    testing::AssertionResult is_right(Carry& carry) const {
        flush(carry);
        fence();
        if (actual_ == expected_) return testing::AssertionSuccess();
        const auto wrong = std::mismatch(actual_.begin(), actual_.end(), expected_.begin()).first;
        return testing::AssertionFailure() << "wrong byte at offset " << wrong - actual_.begin() - long(origin_);
    }

private:
    std::vector<std::uint8_t> actual_, expected_;
    std::size_t origin_;
};

class Kernels : public testing::TestWithParam<const Kernel*> {
protected:
    /// Copies with or without the ICRC of the smallest IPv4 packet that holds the bytes.
    void copy(bool fused, std::uint8_t* to, const std::uint8_t* from, std::size_t size, Carry& held) const {
        if (!fused) return kernel.copy(to, from, size, held);
        const Covered covered{from, std::uint32_t(std::max(size, headers_size(false))), false};
        EXPECT_EQ(kernel.icrc_and_copy(covered, to, from, size, held, source.unreadable()), zlib_icrc(covered));
    }

    /// Checks all three functions on a packet whose payload follows the BTH.
    testing::AssertionResult handles(Covered covered, Destination& destination, std::size_t at) {
        const std::uint32_t icrc = zlib_icrc(covered);
        const std::uint8_t* payload = covered.ip + headers_size(covered.ipv6);
        const std::size_t size = covered.size - headers_size(covered.ipv6);
        if (kernel.icrc(covered) != icrc) return testing::AssertionFailure() << "icrc is wrong";

        destination.reset();
        kernel.copy(destination.expect(at, payload, size), payload, size, carry);
        if (auto result = destination.is_right(carry); !result) return result << " after copy";

        destination.reset();
        if (kernel.icrc_and_copy(covered, destination.expect(at, payload, size), payload, size, carry, covered.ip) !=
            icrc) {
            return testing::AssertionFailure() << "icrc_and_copy returns a wrong ICRC";
        }
        return destination.is_right(carry) << " after icrc_and_copy";
    }

    static inline const Source source;
    const Kernel& kernel = *GetParam();
    Carry carry{};
    std::mt19937 random{2};
};

TEST_P(Kernels, EveryLengthAndAlignment) {
    for (std::uint32_t size = headers_size(false); size <= longest_roce; ++size) {
        Destination destination{size + line};
        for (std::size_t shift = 0; shift < line; ++shift) {
            const std::size_t at = (shift + size / line) % line;
            const bool ipv6 = size >= headers_size(true) && random() % 2 == 0;
            ASSERT_TRUE(handles({source.begin() + shift, size, ipv6}, destination, at))
                << "size " << size << ", source " << shift << ", destination " << at << ", ipv6 " << ipv6;
        }
    }
}

TEST_P(Kernels, EveryNumberOfLinesUpToTheLongestIpPacket) {
    Destination destination{max_covered};
    for (std::uint32_t size = max_covered; size > longest_roce; size -= line - 1) {
        ASSERT_TRUE(handles({source.begin(), size, size % 2 == 0}, destination, size % line)) << "size " << size;
    }
}

TEST_P(Kernels, ReadsNoFurtherThanTheSlack) {
    Destination destination{6 * line};
    for (std::uint32_t size = headers_size(false); size <= 4 * line; ++size) {
        for (std::size_t at = 0; at < line; ++at) {
            for (const std::uint8_t* ip : {source.begin(), source.end() - size}) {
                destination.reset();
                copy(true, destination.expect(at, ip, size), ip, size, carry);
                copy(false, destination.expect(at + size, ip, size % line), ip, size % line, carry);
                ASSERT_TRUE(destination.is_right(carry)) << "size " << size << ", destination " << at;
                ASSERT_TRUE(handles({ip, size, false}, destination, at)) << "size " << size << ", destination " << at;
            }
        }
    }
}

TEST_P(Kernels, ContinuesAfterEveryTailWithEveryLength) {
    Destination destination{8 * line};
    for (const bool fused : {false, true}) {
        for (std::size_t held = 0; held < line; ++held) {
            for (std::size_t size = 0; size <= 5 * line; ++size) {
                const std::uint8_t* from = source.begin() + 1000 + size;
                destination.reset();
                copy(fused, destination.expect(0, source.begin(), held), source.begin(), held, carry);
                copy(fused, destination.expect(held, from, size), from, size, carry);
                ASSERT_TRUE(destination.is_right(carry)) << "held " << held << ", size " << size;
            }
        }
    }
}

TEST_P(Kernels, RunsWithGapsJumpsAndRewrites) {
    constexpr std::size_t room = 8192;
    Destination destination{room};
    for (int run = 0; run < 1000; ++run) {
        const std::size_t longest = run % 3 == 0 ? 20 : run % 3 == 1 ? 150 : 1100;
        std::size_t at = 0;
        destination.reset();
        for (int step = 0; step < 30; ++step) {
            const std::size_t size = random() % longest;
            const std::uint8_t* from = source.begin() + random() % room;
            if (random() % 4 == 0) at = std::max<std::size_t>(at + random() % 200, 100) - 100;
            if (at + size > room) at = random() % line;
            copy(random() % 2 == 0, destination.expect(at, from, size), from, size, carry);
            at += size;
        }
        ASSERT_TRUE(destination.is_right(carry)) << "run " << run;
    }
}

TEST_P(Kernels, AHeldTailNeverOverwritesANeighbour) {
    constexpr std::size_t slots = 96;
    for (std::size_t size = 1; size <= 3 * line; ++size) {
        Destination destination{slots * size};
        Carry carries[3]{};
        std::vector<std::size_t> pairs(slots / 2);
        std::iota(pairs.begin(), pairs.end(), 0);
        std::shuffle(pairs.begin(), pairs.end(), random);
        for (const std::size_t pair : pairs) {
            Carry& own = carries[random() % 3];
            for (const std::size_t at : {2 * pair * size, (2 * pair + 1) * size}) {
                const std::uint8_t* from = source.begin() + at;
                copy(random() % 2 == 0, destination.expect(at, from, size), from, size, own);
            }
        }
        flush(carries[0]);
        flush(carries[1]);
        ASSERT_TRUE(destination.is_right(carries[2])) << "size " << size;
    }
}

TEST_P(Kernels, ThreadsFillNeighbouringSlots) {
    constexpr std::size_t size = 100, slots = 20000;
    Destination destination{slots * size};
    const auto fill = [&](std::size_t first) {
        Carry own{};
        for (std::size_t slot = first; slot < slots; slot += 2) {
            const std::uint8_t* from = source.begin() + slot;
            copy(slot % 3 == 0, destination.expect(slot * size, from, size), from, size, own);
        }
        flush(own);
        fence();
    };
    std::thread other{fill, 1};
    fill(0);
    other.join();
    EXPECT_TRUE(destination.is_right(carry));
}

TEST_P(Kernels, AFlushedCarryWritesNothingMore) {
    Destination destination{4 * line};
    copy(false, destination.expect(0, source.begin(), 100), source.begin(), 100, carry);
    flush(carry);
    destination.reset();
    copy(false, destination.expect(100, source.begin(), 100), source.begin(), 100, carry);
    EXPECT_TRUE(destination.is_right(carry));
}

TEST_P(Kernels, IsChosenByName) { EXPECT_EQ(&choose(kernel.name), &kernel); }

INSTANTIATE_TEST_SUITE_P(Available, Kernels, testing::ValuesIn(available().begin(), available().end()),
                         [](const auto& test) { return std::string{test.param->name}; });

TEST(KernelChoice, DefaultsToTheFastestAndEndsWithThePortable) {
    EXPECT_EQ(&choose(), available().front());
    EXPECT_EQ(available().back()->name, "portable");
}

TEST(KernelChoice, AnUnknownNameIsRefusedWithTheChoices) {
    try {
        choose("mmx");
        FAIL() << "no error";
    } catch (const ConfigError& error) {
        const std::string message = error.what();
        EXPECT_NE(message.find("'mmx'"), std::string::npos) << message;
        for (const Kernel* kernel : available()) EXPECT_NE(message.find(kernel->name), std::string::npos) << message;
    }
}

}  // namespace
}  // namespace rocerx::kernels
