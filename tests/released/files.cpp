// sluice::io and sluice::plot.
#include <fcntl.h>
#include <unistd.h>

#include <fstream>
#include <sluice/io/output_file.hpp>
#include <sluice/io/printable.hpp>
#include <sluice/io/reader.hpp>
#include <sluice/io/sample_type.hpp>
#include <sluice/io/stream_format.hpp>
#include <sluice/io/writer.hpp>
#include <sluice/plot/figure.hpp>

#include "common.hpp"
#include "endpoints.hpp"

namespace released {
namespace {

using io::sample_type;
using shorts = std::vector<std::int16_t>;

std::string text_of(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

void put(const std::string& path, std::string_view text) { std::ofstream(path, std::ios::binary) << text; }

/// Value `n` of the files in files/.
std::int16_t stored_value(std::size_t n) { return static_cast<std::int16_t>(static_cast<int>(n * 7919 % 2001) - 1000); }

TEST_CASE("sample types") {
  struct row {
    sample_type type;
    const char* name;
    std::size_t bytes;
    sample_type component;
    bool floating;
  };
  using enum sluice::element_type;
  for (const auto& [type, name, bytes, component, floating] : std::initializer_list<row>{
           {boolean, "bool", 1, boolean, false}, {u8, "u8", 1, u8, false},      {i8, "i8", 1, i8, false},
           {u16, "u16", 2, u16, false},          {i16, "i16", 2, i16, false},   {u32, "u32", 4, u32, false},
           {i32, "i32", 4, i32, false},          {u64, "u64", 8, u64, false},   {i64, "i64", 8, i64, false},
           {f16, "f16", 2, f16, true},           {f32, "f32", 4, f32, true},    {f64, "f64", 8, f64, true},
           {cu8, "cu8", 2, u8, false},           {ci8, "ci8", 2, i8, false},    {cu16, "cu16", 4, u16, false},
           {ci16, "ci16", 4, i16, false},        {cu32, "cu32", 8, u32, false}, {ci32, "ci32", 8, i32, false},
           {cf32, "cf32", 8, f32, true},         {cf64, "cf64", 16, f64, true}}) {
    CHECK((io::name_of(type) == name && io::parse_type(name).value().type == type && io::size_of(type) == bytes));
    CHECK((io::component_of(type) == component && io::is_complex(type) == (type != component)));
    CHECK(io::is_floating(type) == floating);
  }
  static_assert(io::size_of(ci16) == 4 && io::is_complex(ci16) && io::is_floating(io::component_of(cf32)));
  static_assert(io::scaling_of(i16).full_scale == 32768 && io::scaling_of(u8).zero == 128);
  const auto [zero, full_scale] = io::scaling_of(cu8);
  CHECK((zero == 127.5 && full_scale == 127.5 && io::scaling{}.full_scale == io::scaling_of(f32).full_scale));
  const auto [type, byte_order] = io::parse_type("RI16_BE").value();
  CHECK((type == i16 && byte_order == std::endian::big && io::stored_type{}.byte_order == std::endian::little));
  CHECK(!io::parse_type("no such type"));

  CHECK(io::stream_format{ci16, 3, counts{5, 3}, 48e3, 1e6, true, false}.frame_bytes() == 12);
  CHECK(io::stream_format{}.frame_bytes() == 4);
  CHECK(io::printable("é\x1b\xff") == io::printable(io::printable("é\x1b\xff")));
  CHECK((io::printable("é") == "é" && io::printable("\x01") == "\\x01"));
}

TEST_CASE("files that the release wrote") {
  const std::string folder = RELEASED_FILES "/";
  const shorts wanted = tabulate(64, stored_value);

  const std::unique_ptr<io::reader> array = io::open_reader(folder + "samples.npy");
  const io::stream_format& format = array->format();
  CHECK((format.type == sample_type::i16 && format.channels == 2 && format.shape == counts{32, 2} && !format.scaled));
  CHECK((array->size() == 128 && array->random_access() && !format.rate_hz));
  std::vector<std::byte> some(4);
  array->read_at(10, some);
  CHECK(values_in<std::int16_t>(some) == shorts{wanted[5], wanted[6]});
  CHECK(values_in<std::int16_t>(drain(*io::open_reader(folder + "samples.npy"))) == wanted);

  const auto audio = io::open_reader(folder + "samples.wav");
  CHECK((audio->format().type == sample_type::i16 && audio->format().channels == 2 && audio->format().scaled));
  CHECK((audio->format().rate_hz == 8000 && values_in<std::int16_t>(drain(*audio)) == wanted));

  for (const char* name : {"samples.sigmf-meta", "samples.sigmf-data", "samples"}) {
    const auto radio = io::open_reader(folder + name);
    CHECK((radio->format().type == sample_type::ci16 && radio->format().channels == 1 && radio->format().scaled));
    CHECK((radio->format().rate_hz == 8000 && values_in<std::int16_t>(drain(*radio)) == wanted));
  }

  const auto text = io::open_reader(folder + "samples.csv");
  CHECK((text->format().type == sample_type::f64 && text->format().channels == 2));
  CHECK(values_in<double>(drain(*text)) == doubles(wanted.begin(), wanted.end()));

  const io::number_table numbers = io::read_numbers(folder + "samples.wav");
  CHECK((numbers.format.shape == counts{32, 2} && numbers.values.size() == 64));
  CHECK(numbers.values.at(7) == std::complex<double>(wanted[7] / 32768.0));
  CHECK(io::number_table{.format = {}, .values = {1.0}, .notices = {"n"}}.notices.size() == 1);
}

TEST_CASE("what is written is read back, also through a pipeline") {
  const scratch_folder folder;
  const floats a = tabulate(600, [](std::size_t n) { return static_cast<float>(stored_value(n)) / 1024; });
  const io::stream_format format{.type = sample_type::f32,
                                 .channels = 1,
                                 .shape = counts{io::unknown_length},
                                 .rate_hz = 8000,
                                 .centre_hz = 1e6,
                                 .scaled = false,
                                 .normalized = true};
  for (const std::string name : {"a.npy", "a.wav", "a.sigmf-data", "a.f32", "a.csv"}) {
    INFO(name);
    const std::unique_ptr<io::writer> to = io::open_writer(folder / name, format);
    filtered(parameter<float[]>(floats{1})).run({a}, {*to}, {accelerator(), 100});
    CHECK(!std::filesystem::exists(folder / name));
    to->commit();
    for (const std::string& line : to->notices()) CHECK(contains(line, name));
    CHECK(within(1e-7, a, io::read_numbers(folder / name).values));
  }
  floats found;
  const auto from = io::open_reader(folder / "a.sigmf-meta");
  filtered(parameter<float[]>(floats{1, 1, 1})).run({*from}, {found}, {accelerator(), 100});
  CHECK((found == sums_of_three(a) && from->format().centre_hz == 1e6));

  io::open_writer(folder / "abandoned.npy", format, std::stop_token())->write(bytes_in(a), {});
  CHECK(!std::filesystem::exists(folder / "abandoned.npy"));
  CHECK_THROWS_AS(io::open_writer(folder / "no rate.wav", {}), usage_error);

  const auto shared = io::open_writer(folder / "shared.npy", {.shape = counts{600}});
  const io::shared_output where = shared->share().value();
  const int other = ::open(where.path.c_str(), O_WRONLY);
  CHECK(::pwrite(other, a.data(), 2400, static_cast<off_t>(where.data_offset)) == 2400);
  ::close(other);
  shared->commit();
  CHECK(values_in(drain(*io::open_reader(folder / "shared.npy"))) == a);
  CHECK(io::shared_output{"path", 3}.data_offset == 3);
}

TEST_CASE("options say what a file does not") {
  const scratch_folder folder;
  put(folder / "raw", std::string_view("xyz\0\1\0\2\0\3\0\4!", 12));
  const io::stored_type big{.type = sample_type::i16, .byte_order = std::endian::big};
  const auto raw = io::open_reader(
      folder / "raw",
      {.type = big, .rate_hz = 50, .channels = 2, .skip_bytes = 3, .iq = true, .column = "", .stop = {}});
  CHECK((raw->format().type == sample_type::ci16 && raw->format().channels == 1 && raw->format().rate_hz == 50));
  CHECK(values_in<std::int16_t>(drain(*raw)) == shorts{1, 2, 3, 4});
  CHECK(!raw->notices().empty());
  CHECK_THROWS_AS(io::open_reader(folder / "raw"), usage_error);
  CHECK_THROWS_AS(io::open_reader(folder / "missing.npy"), sluice::error);

  put(folder / "table.csv", "left,right\n1,2.5\n3,4.5\n");
  const io::read_options right{std::nullopt, std::nullopt, std::nullopt, 0, false, "right", {}};
  CHECK(within(0, doubles{2.5, 4.5}, io::read_numbers(folder / "table.csv", right).values));
  CHECK(values_in<double>(drain(*io::open_reader(folder / "table.csv:left"))) == doubles{1, 3});

  trickle bytes(made_up(100));
  CHECK(values_in(drain(*io::open_reader(bytes, "mine", {.type = io::stored_type{}}))) == made_up(100));
}

TEST_CASE("an output file appears whole") {
  const scratch_folder folder;
  put(folder / "note", "old");
  io::output_file file(folder / "note");
  file.write("ab");
  file.write(bytes_in(std::vector{'c', 'd'}), {});
  CHECK((file.random_access() && file.size() == 4));
  file.write_at(1, bytes_in(std::vector{'B'}));
  CHECK((text_of(file.share()) == "aBcd" && text_of(folder / "note") == "old"));
  file.commit();
  CHECK(text_of(folder / "note") == "aBcd");
  CHECK_THROWS_AS(io::output_file(folder / "no/such/folder", std::stop_token()), sluice::error);
}

struct own_reader final : trickling<io::reader> {
  using trickling::trickling;
  [[nodiscard]] const io::stream_format& format() const override { return floats_alone; }
  [[nodiscard]] std::vector<std::string> notices() const override { return {}; }

  io::stream_format floats_alone;
};

struct own_writer final : appending<io::writer> {
  void commit() override {}
  [[nodiscard]] std::vector<std::string> notices() const override { return {}; }
};

struct own_figure final : plot::figure {
  void add(std::span<const double> more) override { values.insert(values.end(), more.begin(), more.end()); }
  [[nodiscard]] std::vector<std::byte> png() const override { return {}; }

  doubles values;
};

TEST_CASE("readers, writers and figures of one's own") {
  own_reader from(made_up(100));
  own_writer to;
  accumulating().run({from}, {to}, {accelerator()});
  CHECK((values_in<double>(to.bytes) == running_sums(made_up(100)) && !to.share()));
  own_figure drawn;
  static_cast<plot::figure&>(drawn).add(floats{1, 2});
  CHECK(drawn.values == doubles{1, 2});
}

TEST_CASE("figures are PNG files of the size that was asked for") {
  const plot::options settings{.title = "t",
                               .rate_hz = 8e3,
                               .channels = 2,
                               .channel_names = {"l", "r"},
                               .width_pixels = 512,
                               .height_pixels = 480};
  const plot::frequency_bins bins{.fft_size = 16, .two_sided = true, .centre_hz = 1e6};
  for (const auto& figure : {plot::spectrum(bins, settings), plot::waterfall({30, false, 0}, 30, settings),
                             plot::waveform({"t", 8e3, 2, {}, 512, 480})}) {
    const std::vector<std::byte> blank = figure->png();
    figure->add(tabulate(64, [](std::size_t n) { return 1.0 + static_cast<double>(n); }));
    figure->add(floats(32, 2));
    const auto png = values_in<std::uint8_t>(figure->png());
    REQUIRE(png.size() > 24);
    CHECK((png[1] == 'P' && png[18] * 256 + png[19] == 512 && png[22] * 256 + png[23] == 480));
    CHECK(figure->png() != blank);
  }
  CHECK((plot::waveform() && plot::spectrum(bins) && plot::waterfall(bins, 16)));
  CHECK_THROWS_AS((void)plot::waveform({.width_pixels = 0}), usage_error);
}

}  // namespace
}  // namespace released
