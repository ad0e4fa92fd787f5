// Files and sockets. Names are bytes, as the system takes them. Python shares what it opens, since nanobind cannot
// delete an object by a base class that is not its first.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "python/native/parts.hpp"
#include "sluice/detail/output_parts.hpp"
#include "sluice/open/open.hpp"
#include "sluice/open/sources.hpp"

namespace sluice::binding {
namespace {

using namespace nb::literals;

std::string name_from(const nb::bytes& given) { return {given.c_str(), given.size()}; }

io::stored_type type_from(const std::string& spelling) {
  const std::optional<io::stored_type> parsed = io::parse_type(spelling);
  if (!parsed)
    throw usage_error("'" + spelling + "' is no sample type; give a dtype, or a name such as cu8 or ci16_le");
  return *parsed;
}

net::url url_from(const std::string& text) { return net::parse_url(text).value(); }

net::packet_layout layout_from(std::size_t header_bytes, const std::optional<std::string>& sequence) {
  return {header_bytes, sequence ? std::optional(net::parse_sequence(*sequence)) : std::nullopt};
}

/// Python calls it later on its main thread, so the thread that has the notice never waits for the GIL.
void log_notice(const std::string& line) {
  const auto log = [](void* erased) {
    const std::unique_ptr<std::string> text(static_cast<std::string*>(erased));
    try {
      nb::module_::import_("sluice._files").attr("log")(text_of(*text));
      return 0;
    } catch (nb::python_error& raised) {
      raised.restore();
      return -1;
    }
  };
  auto* const text = new std::string(line);
  if (Py_IsInitialized() == 0 || Py_AddPendingCall(log, text) != 0) delete text;
}

net::source_options listening_from(std::optional<double> idle_seconds, std::optional<std::uint64_t> count,
                                   std::size_t header_bytes, const std::optional<std::string>& sequence,
                                   std::optional<std::uint64_t> max_gap_bytes, const std::optional<std::string>& part,
                                   bool partial) {
  net::source_options options{
      .count = count, .layout = layout_from(header_bytes, sequence), .partial = partial, .on_notice = log_notice};
  if (part) options.layout.part = net::parse_part(*part);
  if (max_gap_bytes) options.max_gap_bytes = *max_gap_bytes;
  if (idle_seconds) options.idle = std::chrono::nanoseconds(static_cast<std::int64_t>(*idle_seconds * 1e9));
  return options;
}

std::shared_ptr<io::reader> open_reader(const std::vector<nb::bytes>& given_names, io::read_options reading,
                                        const net::source_options& listening, const std::optional<std::string>& type,
                                        const std::optional<std::string>& ports, const std::stop_source& stop) {
  std::vector<std::string> names(given_names.size());
  std::ranges::transform(given_names, names.begin(), name_from);
  reading.as_bytes = type == "bytes";
  if (type && !reading.as_bytes) reading.type = type_from(*type);
  if (ports) reading.ports = net::parse_ports(*ports);
  reading.stop = stop.get_token();
  const gil_released released;
  return open_all(names, reading, listening);
}

/// Which parts of each of another reader's items came.
class received_reader final : public forwarding<io::reader> {
 public:
  explicit received_reader(const std::shared_ptr<io::reader>& samples)
      : forwarding({samples, &socket_of(*samples)->received()}),
        format_{.type = element_type::boolean, .channels = socket_of(*samples)->parts().size()} {
    format_.shape = {io::unknown_length, format_.channels};
  }

  [[nodiscard]] const io::stream_format& format() const override { return format_; }

 private:
  io::stream_format format_;
};

/// With an invitation, it gives a part of the output that another process has opened.
std::shared_ptr<io::writer> open_writer(const nb::bytes& given_name, const std::string& type, std::size_t channels,
                                        std::optional<std::uint64_t> length, std::vector<std::uint64_t> shape,
                                        bool is_stream, std::optional<double> rate_hz,
                                        const std::optional<std::string>& compress, const nb::bytes& given_invitation,
                                        const std::stop_source& stop) {
  const std::string name = name_from(given_name);
  const std::string invitation = name_from(given_invitation);
  if (is_stream) shape.insert(shape.begin(), length.value_or(io::unknown_length));
  const gil_released released;
  const auto open = [&] {
    return create(name, {type_from(type).type, channels, std::move(shape), rate_hz},
                  {compress ? io::parse_compression(*compress) : std::nullopt, stop.get_token()});
  };
  return invitation.empty() ? open() : io::detail::open_part(invitation, open);
}

nb::dict counters_of(const net::socket_source& socket) {
  const net::counters seen = socket.counters();
  nb::dict named;
  for (const auto& [name, count] : {std::pair{"bytes", seen.bytes},
                                    {"received", seen.received},
                                    {"delivered", seen.delivered},
                                    {"reordered", seen.reordered},
                                    {"repeated", seen.repeated},
                                    {"late", seen.late},
                                    {"stray", seen.stray},
                                    {"other_senders", seen.other_senders},
                                    {"malformed", seen.malformed},
                                    {"lost", seen.lost},
                                    {"incomplete", seen.incomplete},
                                    {"kernel_drops", seen.kernel_drops},
                                    {"restarts", seen.restarts},
                                    {"gaps", seen.gaps},
                                    {"ragged", seen.ragged}}) {
    named[name] = count;
  }
  return named;
}

/// Each may wait for a disk or a peer.
void bind_parts(nb::module_& module) {
  const auto unlocked = [](const auto& body) {
    const gil_released released;
    return body();
  };
  module.def("invite_to_parts", [=](io::writer& whole) {
    const std::string invitation = unlocked([&] { return io::detail::invite_to_parts(whole); });
    return bytes_of(std::as_bytes(std::span(invitation)));
  });
  module.def("leave_part", [=](io::writer& part) { return bytes_of(unlocked([&] { return part.leave(); })); });
  module.def("take_over_part", [=](io::writer& whole, const nb::bytes& invitation, const nb::bytes& left) {
    unlocked(
        [&, text = name_from(invitation), bytes = span_of(left)] { io::detail::take_over_part(whole, text, bytes); });
  });
  module.def("append", [=](sink& to, const nb::bytes& results, const std::stop_source& stop) {
    unlocked([&, bytes = span_of(results)] { to.write(bytes, stop.get_token()); });
  });
}

}  // namespace

void bind_files(nb::module_& module) {
  bind_parts(module);
  nb::class_<io::reader, source>(module, "Reader")
      .def_prop_ro("type", [](const io::reader& self) { return text_of(io::name_of(self.format().type)); })
      .def_prop_ro("channels", [](const io::reader& self) { return self.format().channels; })
      .def_prop_ro("shape", [](const io::reader& self) { return self.format().shape; })
      .def_prop_ro("rate_hz", [](const io::reader& self) { return self.format().rate_hz; })
      .def_prop_ro("centre_hz", [](const io::reader& self) { return self.format().centre_hz; })
      .def_prop_ro("scaling",
                   [](const io::reader& self) -> nb::object {
                     const io::scaling how = io::scaling_of(self.format().type);
                     return self.format().scaled ? nb::object(nb::make_tuple(how.zero, how.full_scale)) : nb::none();
                   })
      .def_prop_ro("size", [](const io::reader& self) { return self.size(); })
      .def_prop_ro("random_access", [](const io::reader& self) { return self.random_access(); })
      .def_prop_ro(
          "socket", [](io::reader& self) { return socket_of(self); }, nb::rv_policy::reference_internal)
      .def("files", [](const io::reader& self) {
        nb::list names;
        for (const std::string& each : self.files()) names.append(nb::bytes(each.data(), each.size()));
        return names;
      });
  nb::class_<io::writer, sink>(module, "Writer")
      .def("commit", &io::writer::commit, nb::call_guard<gil_released>())
      .def("notices", [](const io::writer& self) { return texts_of(self.notices()); });
  nb::class_<io::read_options>(module, "Reading")
      .def(nb::init<>())
      .def_rw("channels", &io::read_options::channels)
      .def_rw("rate", &io::read_options::rate_hz)
      .def_rw("skip", &io::read_options::skip_bytes)
      .def_rw("iq", &io::read_options::iq)
      .def_rw("column", &io::read_options::column)
      .def_rw("stored", &io::read_options::stored)
      .def_rw("axis", &io::read_options::axis)
      .def_rw("shape", &io::read_options::shape)
      .def_rw("start", &io::read_options::start)
      .def_rw("stop", &io::read_options::end);
  nb::class_<net::source_options>(module, "Listening")
      .def(nb::new_(&listening_from), "idle_seconds"_a.none(), "count"_a.none(), "header_bytes"_a, "sequence"_a.none(),
           "max_gap_bytes"_a.none(), "part"_a.none(), "partial"_a);
  nb::class_<net::socket_source>(module, "SocketSource")
      .def_prop_ro("port", &net::socket_source::port)
      .def("end", &net::socket_source::end)
      .def("counters", counters_of)
      .def("ports",
           [](const net::socket_source& self) {
             nb::list all;
             for (const net::port_counters& each : self.ports())
               all.append(nb::make_tuple(each.port, each.received, each.lost, each.kernel_drops));
             return all;
           })
      .def("parts", [](const net::socket_source& self) {
        nb::list all;
        for (const net::part_counters& each : self.parts())
          all.append(nb::make_tuple(each.arrived, each.lost, each.port));
        return all;
      });
  nb::class_<net::socket_sink, sink>(module, "SocketSink")
      .def_prop_ro("port", &net::socket_sink::port)
      .def(
          "close", [](net::socket_sink& self, const std::stop_source& stop) { self.close(stop.get_token()); },
          nb::call_guard<gil_released>());

  module.attr("compressions") = std::vector<std::string>(io::compression_names.begin(), io::compression_names.end());
  module.def("is_url", [](const nb::bytes& name) { return !net::parse_urls(name_from(name)).empty(); });
  module.def("open_reader", open_reader, "names"_a, "reading"_a, "listening"_a, "type"_a.none(), "ports"_a.none(),
             "stop"_a);
  module.def("open_received", [](const std::shared_ptr<io::reader>& samples) -> std::shared_ptr<io::reader> {
    return std::make_shared<received_reader>(samples);
  });
  module.def("open_writer", open_writer, "name"_a, "type"_a, "channels"_a, "length"_a.none(), "shape"_a, "is_stream"_a,
             "rate_hz"_a.none(), "compress"_a.none(), "invitation"_a, "stop"_a);
  module.def(
      "open_socket_sink",
      [](const std::string& url, std::size_t header_bytes, const std::optional<std::string>& sequence,
         std::size_t payload_bytes, const std::stop_source& stop) {
        return std::shared_ptr(
            net::open_sink(url_from(url), {layout_from(header_bytes, sequence), payload_bytes}, stop.get_token()));
      },
      "url"_a, "header_bytes"_a, "sequence"_a.none(), "payload_bytes"_a, "stop"_a, nb::call_guard<gil_released>());
}

}  // namespace sluice::binding
