// Files and sockets. Names are bytes, as the system takes them. Python shares what it opens, since nanobind cannot
// delete an object by a base class that is not its first.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "python/native/parts.hpp"
#include "sluice/io/writer.hpp"
#include "sluice/open/open.hpp"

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

net::source_options listening_from(std::optional<double> idle_seconds, std::optional<std::uint64_t> count,
                                   std::size_t header_bytes, const std::optional<std::string>& sequence,
                                   std::optional<std::uint64_t> max_gap_bytes) {
  net::source_options options{.count = count, .layout = layout_from(header_bytes, sequence)};
  if (max_gap_bytes) options.max_gap_bytes = *max_gap_bytes;
  if (idle_seconds) options.idle = std::chrono::nanoseconds(static_cast<std::int64_t>(*idle_seconds * 1e9));
  return options;
}

std::shared_ptr<io::reader> open_reader(const nb::bytes& given_name, const net::source_options& listening,
                                        const std::optional<std::string>& type, std::optional<std::size_t> channels,
                                        std::optional<double> rate_hz, std::uint64_t skip_bytes, bool iq,
                                        const std::string& column, const std::stop_source& stop) {
  const std::string name = name_from(given_name);
  const bool as_bytes = type == "bytes";
  const io::read_options reading{type && !as_bytes ? std::optional(type_from(*type)) : std::nullopt,
                                 rate_hz,
                                 channels,
                                 skip_bytes,
                                 iq,
                                 column,
                                 stop.get_token(),
                                 as_bytes};
  const gil_released released;
  return open(name, reading, listening);
}

std::shared_ptr<io::writer> open_writer(const nb::bytes& given_name, const std::string& type, std::size_t channels,
                                        std::optional<std::uint64_t> length, std::vector<std::uint64_t> shape,
                                        bool is_stream, std::optional<double> rate_hz, const std::stop_source& stop) {
  const std::string name = name_from(given_name);
  if (is_stream) shape.insert(shape.begin(), length.value_or(io::unknown_length));
  const gil_released released;
  return io::open_writer(name, {type_from(type).type, channels, std::move(shape), rate_hz}, stop.get_token());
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
                                    {"kernel_drops", seen.kernel_drops},
                                    {"restarts", seen.restarts},
                                    {"gaps", seen.gaps},
                                    {"ragged", seen.ragged}}) {
    named[name] = count;
  }
  return named;
}

}  // namespace

void bind_files(nb::module_& module) {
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
  nb::class_<net::source_options>(module, "Listening")
      .def(nb::new_(&listening_from), "idle_seconds"_a.none(), "count"_a.none(), "header_bytes"_a, "sequence"_a.none(),
           "max_gap_bytes"_a.none());
  nb::class_<net::socket_source>(module, "SocketSource")
      .def_prop_ro("port", &net::socket_source::port)
      .def("end", &net::socket_source::end)
      .def("counters", counters_of);
  nb::class_<net::socket_sink, sink>(module, "SocketSink")
      .def_prop_ro("port", &net::socket_sink::port)
      .def(
          "close", [](net::socket_sink& self, const std::stop_source& stop) { self.close(stop.get_token()); },
          nb::call_guard<gil_released>());

  module.def("is_url", [](const nb::bytes& name) { return net::parse_url(name_from(name)).has_value(); });
  module.def("open_reader", open_reader, "name"_a, "listening"_a, "type"_a.none(), "channels"_a.none(),
             "rate_hz"_a.none(), "skip_bytes"_a, "iq"_a, "column"_a, "stop"_a);
  module.def("open_writer", open_writer, "name"_a, "type"_a, "channels"_a, "length"_a.none(), "shape"_a, "is_stream"_a,
             "rate_hz"_a.none(), "stop"_a);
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
