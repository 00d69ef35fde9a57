#include <fcntl.h>
#include <fmt/chrono.h>
#include <unistd.h>

#include <ctime>
#include <optional>
#include <rocerx/error.hpp>
#include <set>

#include "export/bulk_writer.hpp"
#include "export/index.hpp"
#include "export/sink.hpp"

namespace rocerx::exports {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t part_digits = 6;
constexpr std::size_t most_open_streams = 32;  // two files each, of a usual limit of 1024

/// One pair of files. It can be closed between buffers, so that any number of streams can be recorded.
class Part {
public:
    explicit Part(const fs::path& stem) : data_{stem.string() + ".bin"}, index_{stem.string() + ".jsonl"} {}
    Part(const Part&) = delete;

    ~Part() {
        for (const Half* half : {&data_, &index_})
            if (half->created && !kept_) unlink(half->path.c_str());
    }

    void create() {
        for (Half* half : {&data_, &index_}) {
            const File empty{half->path, O_WRONLY | O_CREAT | O_EXCL};
            half->created = true;
        }
    }

    /// The data goes first, so that the index never lists a buffer that is not whole in the file.
    void append(const Buffer& buffer, BulkWriter& writer) {
        open();
        try {
            writer.write_at(*data_.file, data_.size, buffer.bytes());
            index_.size = write_index_line(*index_.file, index_.size, buffer, data_.size);
        } catch (const Error&) {
            for (const Half* half : {&index_, &data_}) std::ignore = ftruncate(half->file->descriptor(), half->size);
            throw;
        }
        data_.size += buffer.bytes().size();
        kept_ = true;
    }

    void close() {
        for (Half* half : {&data_, &index_}) {
            if (half->file) half->file->close();
            half->file.reset();
        }
    }

    void finish() {
        kept_ = true;
        if (index_.size == 0) return;
        open();
        for (const Half* half : {&data_, &index_})
            if (fdatasync(half->file->descriptor()) != 0) half->file->fail("write", errno);
        close();
    }

    std::uint64_t size() const noexcept { return data_.size; }

private:
    struct Half {
        fs::path path;
        std::optional<File> file;
        std::uint64_t size = 0;
        bool created = false;
    };

    void open() {
        for (Half* half : {&data_, &index_}) {
            if (!half->file) half->file.emplace(half->path, O_WRONLY);
            half->file->expect_size(half->size);
        }
    }

    Half data_, index_;
    bool kept_ = false;
};

/// The stream whose recording a file would be part of, if it has a part's number.
std::string without_part(std::string stem) {
    const auto dot = stem.find_last_not_of("0123456789");
    if (dot != stem.npos && stem[dot] == '.' && stem.size() - dot > part_digits) stem.resize(dot);
    return stem;
}

void refuse_existing(const fs::path& folder, const Config& config) {
    std::set<std::string> names;
    for (const auto& stream : config.streams) names.insert(stream.name);
    for (const auto& entry : fs::directory_iterator{folder}) {
        const fs::path& file = entry.path();
        const bool is_recording = file.extension() == ".bin" || file.extension() == ".jsonl";
        if (is_recording && (names.contains(file.stem()) || names.contains(without_part(file.stem()))))
            throw ConfigError{
                fmt::format("{} already exists, and a recording is never overwritten; move it away or "
                            "record to another folder",
                            file.string())};
    }
}

/// The folder of a recording. One that was made for this run goes again if it stays empty.
class Folder {
public:
    Folder(const Config& config, const RecorderOptions& options) : path{options.folder} {
        try {
            fs::create_directories(path);
            if (options.folder_per_run) enter_new_folder();
            refuse_existing(path, config);
        } catch (const fs::filesystem_error& error) {
            throw Error{fmt::format("cannot record to {}: {}", path.string(), error.code().message())};
        }
    }
    Folder(const Folder&) = delete;

    ~Folder() {
        if (ours_) rmdir(path.c_str());
    }

    fs::path path;

private:
    void enter_new_folder() {
        const auto stamp = fmt::format("{:%Y%m%dT%H%M%SZ}", fmt::gmtime(std::time(nullptr)));
        fs::path run = path / stamp;
        for (int number = 2; !fs::create_directory(run); ++number) run = path / fmt::format("{}-{}", stamp, number);
        path = run;
        ours_ = true;
    }

    bool ours_ = false;
};

class FolderSink : public Sink {
public:
    FolderSink(const Config& config, const RecorderOptions& options)
        : folder_{config, options}, rotate_bytes_{options.rotate_bytes}, tracks_(config.streams.size()) {
        for (std::size_t i = 0; i < tracks_.size(); ++i) {
            tracks_[i].stem = fs::absolute(folder_.path) / config.streams[i].name;
            begin_part(tracks_[i]);
        }
    }

    void write(std::size_t stream, const Buffer& buffer) override {
        Track& track = tracks_.at(stream);
        const std::uint64_t size = track.part->size();
        if (rotate_bytes_ && size > 0 && size + buffer.bytes().size() > rotate_bytes_) {
            track.part->close();
            begin_part(track);
        }
        track.part->append(buffer, writer_);
        if (stream >= most_open_streams) track.part->close();
    }

    void finish() override {
        for (Track& track : tracks_) track.part->finish();
    }

    const fs::path& folder() const noexcept override { return folder_.path; }

private:
    struct Track {
        fs::path stem;
        std::uint64_t parts = 0;
        std::optional<Part> part;
    };

    void begin_part(Track& track) const {
        const auto number = rotate_bytes_ ? fmt::format(".{:0{}}", track.parts++, part_digits) : "";
        track.part.emplace(track.stem.string() + number).create();
    }

    Folder folder_;
    std::uint64_t rotate_bytes_;
    std::vector<Track> tracks_;
    BulkWriter writer_;
};

}  // namespace

std::unique_ptr<Sink> make_folder_sink(const Config& config, const RecorderOptions& options) {
    return std::make_unique<FolderSink>(config, options);
}

}  // namespace rocerx::exports
