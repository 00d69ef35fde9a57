// Classic pcap, through libpcap.
#include <pcap/pcap.h>

#include <rocerx/error.hpp>

#include "capture/source.hpp"

namespace rocerx::capture {
namespace {

class PcapSource final : public Source {
public:
    explicit PcapSource(File file) {
        char error[PCAP_ERRBUF_SIZE];
        pcap_.reset(pcap_fopen_offline_with_tstamp_precision(file.get(), PCAP_TSTAMP_PRECISION_NANO, error));
        if (!pcap_) throw Error{error};
        file_ = file.release();  // libpcap closes it
        link_ = pcap_datalink(pcap_.get()) == DLT_RAW ? link_type::raw : pcap_datalink(pcap_.get());
        has_readable_link = is_readable(link_);
    }

    std::optional<Record> next() override {
        pcap_pkthdr* header;
        const std::uint8_t* data;
        const int status = pcap_next_ex(pcap_.get(), &header, &data);
        if (status == 1) {
            const std::chrono::seconds seconds{static_cast<std::uint32_t>(header->ts.tv_sec)};
            const Time time = seconds + Time{static_cast<std::uint32_t>(header->ts.tv_usec)};
            return Record{{data, header->caplen}, header->len, link_, time};
        }
        if (status == PCAP_ERROR) {
            if (!std::feof(file_)) throw Error{pcap_geterr(pcap_.get())};
            ended_in_mid_record = true;
        }
        return std::nullopt;
    }

private:
    std::unique_ptr<pcap_t, decltype(&pcap_close)> pcap_{nullptr, pcap_close};
    std::FILE* file_;
    int link_;
};

}  // namespace

std::unique_ptr<Source> open_pcap(File file) { return std::make_unique<PcapSource>(std::move(file)); }

}  // namespace rocerx::capture
