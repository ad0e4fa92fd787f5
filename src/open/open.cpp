#include "sluice/open/open.hpp"

#ifdef SLUICE_HAS_HDF5
#include "sluice/hdf5/reader.hpp"
#endif

namespace sluice {
namespace {

class socket_reader final : public io::reader {
 public:
  socket_reader(std::unique_ptr<net::socket_source> its_socket, const std::string& name,
                const io::read_options& reading)
      : socket(std::move(its_socket)), samples_(io::open_reader(*socket, name, reading)) {}

  [[nodiscard]] const io::stream_format& format() const override { return samples_->format(); }
  [[nodiscard]] item_format carries() const override { return samples_->carries(); }
  [[nodiscard]] std::vector<std::string> notices() const override { return samples_->notices(); }
  std::optional<std::size_t> read(std::span<std::byte> into, time_point deadline,
                                  const std::stop_token& stop) override {
    return samples_->read(into, deadline, stop);
  }

  const std::unique_ptr<net::socket_source> socket;

 private:
  std::unique_ptr<io::reader> samples_;
};

std::unique_ptr<io::reader> open_socket(const net::url& where, const std::string& name, io::read_options reading,
                                        net::source_options listening) {
  if (reading.as_bytes) {
    reading.type = {element_type::u8};
  } else if (!reading.type) {
    throw usage_error(name + ": a socket carries raw samples; give their --type");
  } else if (component_of(reading.type->type) == element_type::u8) {
    listening.fill = std::byte{128};
  }
  const bool paired = reading.iq && !is_complex(reading.type->type);
  listening.frame_bytes = size_of(reading.type->type) * reading.channels.value_or(paired ? 2 : 1);
  return std::make_unique<socket_reader>(net::open_source(where, listening, reading.stop), name, reading);
}

}  // namespace

std::unique_ptr<io::reader> open(const std::string& name, const io::read_options& reading,
                                 const net::source_options& listening) {
  if (const std::optional<net::url> where = net::parse_url(name)) return open_socket(*where, name, reading, listening);
#ifdef SLUICE_HAS_HDF5
  if (name != "-" && !reading.as_bytes && hdf5::is_hdf5(name)) return hdf5::open_reader(name, reading);
#endif
  return io::open_reader(name, reading);
}

net::socket_source* socket_of(io::reader& opened) {
  auto* const found = dynamic_cast<socket_reader*>(&opened);
  return found != nullptr ? found->socket.get() : nullptr;
}

}  // namespace sluice
