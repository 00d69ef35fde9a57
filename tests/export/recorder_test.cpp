#include "export/recorder.hpp"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <random>
#include <rocerx/error.hpp>
#include <sstream>

#include "export/bulk_writer.hpp"
#include "export/scratch_folder.hpp"

namespace rocerx::exports {
namespace {

namespace fs = std::filesystem;

std::string contents_of(const fs::path& file) {
    std::ostringstream text;
    text << std::ifstream{file}.rdbuf();
    return text.str();
}

std::ptrdiff_t count_files(const fs::path& folder) { return std::distance(fs::directory_iterator{folder}, {}); }

Config streams(unsigned count) {
    Config config;
    for (unsigned i = 0; i < count; ++i)
        config.streams.push_back({.name = "s" + std::to_string(i), .qpn = 2 + i, .buffer_size = 64});
    return config;
}

Buffer buffer_of(std::string text, BufferContents contents = {}) {
    const auto both = std::make_shared<std::pair<std::string, BufferContents>>(std::move(text), std::move(contents));
    both->second.bytes = std::as_writable_bytes(std::span{both->first});
    return Buffer{{both, &both->second}};
}

/// Lowers one of the process's limits for a while.
class Limit {
public:
    Limit(int resource, rlim_t value) : resource_{resource} {
        getrlimit(resource, &before_);
        const rlimit lower{value, before_.rlim_max};
        EXPECT_EQ(setrlimit(resource, &lower), 0);
    }
    ~Limit() { setrlimit(resource_, &before_); }

private:
    int resource_;
    rlimit before_{};
};

class Recording : public testing::Test, protected ScratchFolder {};

TEST_F(Recording, WritesAnySizeAtAnyAlignment) {
    std::vector<std::uint64_t> noise(3 << 20);
    std::generate(noise.begin(), noise.end(), std::mt19937_64{1});
    auto memory = std::as_bytes(std::span{noise});
    memory = memory.subspan(-reinterpret_cast<std::uintptr_t>(memory.data()) % (64 << 10));
    const std::pair<std::size_t, std::size_t> writes[] = {{0, 1 << 20},  {1, 1 << 20},        {0, 0},      {0, 77},
                                                          {77, 3000001}, {5, (20 << 20) + 3}, {0, 262144}, {9, 4096}};
    for (const bool use_ring : {true, false}) {
        const File file{path / "data", O_WRONLY | O_CREAT | O_TRUNC};
        const bool allows_direct = fcntl(file.descriptor(), F_SETFL, O_DIRECT) == 0;
        fcntl(file.descriptor(), F_SETFL, 0);
        BulkWriter writer{use_ring};
        std::string expected;
        for (const auto& [start, size] : writes) {
            writer.write_at(file, expected.size(), memory.subspan(start, size));
            expected.append(reinterpret_cast<const char*>(&memory[start]), size);
        }
        EXPECT_TRUE(contents_of(path / "data") == expected);
        EXPECT_EQ(writer.direct_bytes() > expected.size() * 0.95, allows_direct);
    }
}

TEST_F(Recording, IndexesAllThatIsKnownOfABuffer) {
    const Sender one{IpAddress::parse("192.0.2.1").value_or(IpAddress{}), 5, 17};
    const Sender two{IpAddress::parse("2001:db8::1").value_or(IpAddress{}), 0, 18};
    const BufferInfo info{Layout::region, 1, 2, Time{3}, Time{4}, 5, 6, one, true, CloseReason::pause, true, 7, 8, {}};
    Recorder recorder{streams(1), {.folder = path}};
    recorder.record(0, buffer_of("ab"));
    recorder.record(
        0, buffer_of("cde", {{}, info, {{0, 1}, {2, 1, HoleCause::bad_icrc}}, {{0, 1, 9, one}, {1, 2, {}, two}}}));
    recorder.finish();
    const auto index = contents_of(path / "s0.jsonl");
    EXPECT_EQ(contents_of(path / "s0.bin"), "abcde");
    EXPECT_EQ(index.substr(index.find('\n') + 1),
              R"({"version":1,"offset":2,"length":3,"sequence":2,"layout":"region","message_size":1,"message_count":7,)"
              R"("address":6,"first_time_ns":3,"last_time_ns":4,"first_psn":5,)"
              R"("sender":{"ip":"192.0.2.1","vlan":5,"qpn":17},"several_senders":true,"closed":"pause",)"
              R"("aligned":true,"flagged":8,"unplaced_loss":null,)"
              R"("missing":[{"first":0,"count":1,"cause":"never_arrived"},{"first":2,"count":1,"cause":"bad_icrc"}],)"
              R"("messages":[{"offset":0,"length":1,"immediate":9,"sender":{"ip":"192.0.2.1","vlan":5,"qpn":17}},)"
              R"({"offset":1,"length":2,"immediate":null,"sender":{"ip":"2001:db8::1","vlan":0,"qpn":18}}]})"
              "\n");
}

TEST_F(Recording, RotatesBetweenBuffersAndStopsAtTheCount) {
    Recorder recorder{streams(2), {.folder = path, .rotate_bytes = 4, .count = 4}};
    for (const char* text : {"too long", "ab", "cd", "e", "past the count"}) recorder.record(0, buffer_of(text));
    for (int i = 0; i < 4; ++i) recorder.record(1, buffer_of("x"));
    recorder.finish();
    EXPECT_EQ(contents_of(path / "s0.000000.bin"), "too long");
    EXPECT_EQ(contents_of(path / "s0.000001.bin"), "abcd");
    EXPECT_EQ(contents_of(path / "s0.000002.bin"), "e");
    EXPECT_EQ(count_files(path), 8);
}

TEST_F(Recording, NeverTouchesAnEarlierOne) {
    for (const char* name : {"s1.bin", "s1.jsonl", "s1.000007.bin"}) {
        std::ofstream{path / name} << "precious";
        for (const std::uint64_t rotate : {0, 100})
            EXPECT_THROW(Recorder(streams(2), {.folder = path, .rotate_bytes = rotate}), ConfigError);
        EXPECT_EQ(contents_of(path / name), "precious");
        EXPECT_EQ(count_files(path), 1);
        remove(path / name);
    }
}

TEST_F(Recording, GivesEachRunAFolderAndLeavesNothingOfOneThatNeverStarted) {
    {
        Recorder finished{streams(1), {.folder = path, .folder_per_run = true}};
        const Recorder abandoned{streams(1), {.folder = path, .folder_per_run = true}};
        EXPECT_NE(finished.folder(), abandoned.folder());
        finished.finish();
    }
    ASSERT_EQ(count_files(path), 1);
    EXPECT_EQ(count_files(fs::directory_iterator { path } -> path()), 2);
}

TEST_F(Recording, TakesEveryStreamWithFewOpenFiles) {
    const Limit limit{RLIMIT_NOFILE, 128};
    {
        Recorder recorder{streams(1024), {.folder = path}};
        for (std::size_t i = 0; i < 2048; ++i) recorder.record(i % 1024, buffer_of(std::to_string(i)));
    }
    EXPECT_EQ(contents_of(path / "s1023.bin"), "10232047");
    EXPECT_EQ(count_files(path), 2048);
}

TEST_F(Recording, KeepsOnlyWholeBuffersWhenTheDataOrTheIndexCannotGrow) {
    for (const std::size_t size : {10, 5000, 300'001}) {
        const auto folder = path / std::to_string(size);
        {
            const Limit limit{RLIMIT_FSIZE, size * 7 / 2 + 1000};
            Recorder recorder{streams(1), {.folder = folder}};
            const auto record_many = [&] {
                for (int i = 0; i < 10; ++i) recorder.record(0, buffer_of(std::string(size, 'x')));
                recorder.finish();
            };
            EXPECT_THROW(record_many(), Error);
            EXPECT_THROW(recorder.check(), Error);
        }
        const auto index = contents_of(folder / "s0.jsonl");
        ASSERT_TRUE(index.ends_with('\n'));
        EXPECT_TRUE(contents_of(folder / "s0.bin") == std::string(size * std::ranges::count(index, '\n'), 'x'));
    }
}

TEST_F(Recording, NoticesThatItsFileWasReplaced) {
    Recorder recorder{streams(1), {.folder = path}};
    remove(path / "s0.bin");
    std::ofstream{path / "s0.bin"} << "precious";
    recorder.record(0, buffer_of("ab"));
    EXPECT_THROW(recorder.finish(), Error);
    EXPECT_EQ(contents_of(path / "s0.bin"), "precious");
}

}  // namespace
}  // namespace rocerx::exports
