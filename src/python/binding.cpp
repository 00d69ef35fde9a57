// rocerx._native: the public API as it is. The package around it makes it Pythonic.
#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>
#include <pybind11/stl/filesystem.h>

#include <functional>
#include <mutex>
#include <rocerx/rocerx.hpp>

#include "config/emit.hpp"
#include "export/report.hpp"

namespace rocerx {
namespace {

namespace py = pybind11;
using namespace py::literals;

/// Not gil_scoped_release: Python ends a daemon thread by unwinding it where it takes the GIL back, and in a
/// destructor that aborts the process.
void without_gil(const std::function<void()>& work) {
    std::exception_ptr failure;
    PyThreadState* thread = PyEval_SaveThread();
    try {
        work();
    } catch (...) {
        failure = std::current_exception();
    }
    PyEval_RestoreThread(thread);
    if (failure) std::rethrow_exception(failure);
}

/// Keeps the library's messages until Python asks, so that no thread of the library ever waits for the GIL.
class Inbox {
public:
    void put(Severity severity, std::string_view text) {
        const std::lock_guard lock{mutex_};
        if (lines_.size() < most_lines) lines_.emplace_back(static_cast<int>(severity), text);
    }

    py::list take() {
        std::unique_lock lock{mutex_};
        const auto lines = std::exchange(lines_, {});
        lock.unlock();
        py::list list;
        for (const auto& [severity, text] : lines) list.append(py::make_tuple(severity, py::bytes{text}));
        return list;
    }

private:
    static constexpr std::size_t most_lines = 10'000;
    std::mutex mutex_;
    std::vector<std::pair<int, std::string>> lines_;
};

/// The members' order keeps the EAL running until the receiver is gone, whatever order Python collects them in.
struct BoundReceiver {
    std::shared_ptr<Eal> eal;
    Inbox inbox;
    std::unique_ptr<Receiver> receiver;
};

py::tuple to_tuple(const Sender& sender) { return py::make_tuple(sender.ip.to_string(), sender.vlan, sender.qpn); }

py::dict info_of(const Buffer& buffer) {
    const BufferInfo& info = buffer.info();
    return py::dict("sequence"_a = info.sequence, "layout"_a = name(info.layout), "message_size"_a = info.message_size,
                    "message_count"_a = info.messages, "address"_a = info.address,
                    "first_time_ns"_a = info.first_time.count(), "last_time_ns"_a = info.last_time.count(),
                    "first_psn"_a = info.first_psn, "sender"_a = to_tuple(info.sender),
                    "several_senders"_a = info.several_senders, "closed"_a = name(info.closed),
                    "aligned"_a = info.aligned, "flagged"_a = info.flagged, "unplaced_loss"_a = info.unplaced_loss);
}

py::list holes_of(const Buffer& buffer) {
    py::list list;
    for (const Hole& hole : buffer.missing()) list.append(py::make_tuple(hole.first, hole.count, name(hole.cause)));
    return list;
}

py::list messages_of(const Buffer& buffer) {
    py::list list;
    for (const Message& message : buffer.messages())
        list.append(py::make_tuple(message.offset, message.length, message.immediate, to_tuple(message.sender)));
    return list;
}

/// The array's base is the buffer, so the memory stays out of the pool for as long as any view of it lives.
py::array_t<std::uint8_t> data_of(const py::object& self) {
    const auto bytes = self.cast<const Buffer&>().bytes();
    return py::array_t<std::uint8_t>(std::ssize(bytes), reinterpret_cast<std::uint8_t*>(bytes.data()), self);
}

Buffer copy_of(const Buffer& buffer) {
    struct Copy : BufferContents {
        std::vector<std::byte> storage;
    };
    const auto copy = std::make_shared<Copy>();
    without_gil([&] { copy->storage.assign(buffer.bytes().begin(), buffer.bytes().end()); });
    copy->bytes = copy->storage;
    copy->info = buffer.info();
    copy->missing.assign(buffer.missing().begin(), buffer.missing().end());
    copy->messages.assign(buffer.messages().begin(), buffer.messages().end());
    return Buffer{copy};
}

py::tuple wait_for(auto& source, std::int64_t nanoseconds) {
    Next next;
    without_gil([&] { next = source.next(std::chrono::nanoseconds{nanoseconds}); });
    return py::make_tuple(std::move(next.buffer), next.ended, next.stream);
}

std::unique_ptr<BoundReceiver> make_receiver(const Config& config, std::shared_ptr<Eal> eal,
                                             const std::optional<std::filesystem::path>& pcap) {
    auto bound = std::make_unique<BoundReceiver>();
    bound->eal = std::move(eal);
    const ReceiverOptions options{.log = std::bind_front(&Inbox::put, &bound->inbox), .pcap = pcap.value_or("")};
    without_gil([&] { bound->receiver = std::make_unique<Receiver>(config, options); });
    bound->receiver->keep_thread_off_lcores();
    return bound;
}

void bind_config(py::module_& module) {
    py::class_<StreamConfig>(module, "StreamConfig", "A stream's settings, with what to program into its sender.")
        .def_readonly("name", &StreamConfig::name)
        .def_readonly("qpn", &StreamConfig::qpn)
        .def_readonly("qkey", &StreamConfig::qkey)
        .def_readonly("rkey", &StreamConfig::rkey)
        .def_readonly("address", &StreamConfig::address)
        .def_readonly("message_size", &StreamConfig::message_size)
        .def_readonly("messages_per_buffer", &StreamConfig::messages_per_buffer)
        .def_readonly("buffers", &StreamConfig::buffers)
        .def_property_readonly("buffer_bytes", &StreamConfig::buffer_bytes);
    py::class_<Config>(module, "Config", "A checked pipeline; str() gives its YAML.")
        .def_readonly("streams", &Config::streams)
        .def("__str__", &to_yaml);
    module.def("load_config", &load_config, "file"_a, "Reads and checks a pipeline file.");
    module.def("parse_config", &parse_config, "yaml"_a, "origin"_a = "<text>", "Reads and checks YAML or JSON text.");
}

void bind_receiver(py::module_& module) {
    py::class_<Buffer>(module, "Buffer")
        .def("data", &data_of)
        .def("info", &info_of)
        .def("missing", &holes_of)
        .def("messages", &messages_of)
        .def("copy", &copy_of);
    py::class_<Stream>(module, "Stream")
        .def("config", &Stream::config, py::return_value_policy::copy)
        .def("next", [](const Stream& stream, std::int64_t nanoseconds) { return wait_for(stream, nanoseconds); })
        .def("fd", &Stream::fd)
        .def("flush", [](const Stream& stream) { without_gil([&] { stream.flush(); }); })
        .def("resync", [](const Stream& stream) { without_gil([&] { stream.resync(); }); });
    py::class_<Eal, std::shared_ptr<Eal>>(module, "Eal")
        .def(py::init<const Config&, const std::vector<std::string>&>());
    py::class_<BoundReceiver>(module, "Receiver")
        .def(py::init(&make_receiver))
        .def("start", [](BoundReceiver& self) { without_gil([&] { self.receiver->start(); }); })
        .def("stop", [](BoundReceiver& self) { without_gil([&] { self.receiver->stop(); }); })
        .def("streams", [](const BoundReceiver& self) { return self.receiver->streams(); })
        .def("next",
             [](BoundReceiver& self, std::int64_t nanoseconds) { return wait_for(*self.receiver, nanoseconds); })
        .def("report", [](const BoundReceiver& self) { return exports::report_json(self.receiver->statistics()); })
        .def("take_log", [](BoundReceiver& self) { return self.inbox.take(); });
}

}  // namespace
}  // namespace rocerx

PYBIND11_MODULE(_native, module) {
    module.attr("version") = ROCERX_VERSION;
    const auto& error = pybind11::register_exception<rocerx::Error>(module, "Error", PyExc_RuntimeError);
    pybind11::register_exception<rocerx::ConfigError>(module, "ConfigError", error);
    rocerx::bind_config(module);
    rocerx::bind_receiver(module);
}
