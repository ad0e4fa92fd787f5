#include "sluice/stores/zarr.hpp"

#include <doctest/doctest.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "sluice/flow/pipeline.hpp"
#include "sluice/runtime/stored_form.hpp"
#include "support/devices.hpp"

namespace {

namespace fs = std::filesystem;
using namespace sluice;
using byte_vector = std::vector<std::byte>;
using test::contains;
using test::error_from;

struct scratch_folder {
  scratch_folder() {
    std::string name = fs::temp_directory_path() / "sluice-zarr-XXXXXX";
    REQUIRE(::mkdtemp(name.data()) != nullptr);
    path = name;
  }
  scratch_folder(const scratch_folder&) = delete;
  scratch_folder& operator=(const scratch_folder&) = delete;
  ~scratch_folder() { fs::remove_all(path); }

  [[nodiscard]] std::string operator/(const std::string& name) const { return path / name; }
  [[nodiscard]] std::ptrdiff_t members() const { return std::distance(fs::directory_iterator(path), {}); }
  void put(const std::string& name, const std::string& content) const {
    fs::create_directories((path / name).parent_path());
    std::ofstream(path / name) << content;
  }

  fs::path path;
};

byte_vector all_of(source& from) {
  byte_vector bytes(*from.size());
  from.read_at(0, bytes);
  return bytes;
}

byte_vector all_of(const std::string& name) { return all_of(*zarr::open_reader(name)); }

template <class T>
byte_vector bytes_of(const std::vector<T>& values) {
  return {std::as_bytes(std::span(values)).begin(), std::as_bytes(std::span(values)).end()};
}

auto copy_of(std::size_t width) {
  const signal<std::byte> bytes = input<std::byte>("IN", width);
  return pipeline(inputs(bytes), outputs(bytes));
}

/// Frames of 1.2 MB, each a chunk.
constexpr std::size_t frame_bytes = 2 * 601 * 1003;
const io::stream_format frames{.type = element_type::u16, .shape = {{io::unknown_length, 601, 1003}}};

/// Small counts, but for a stretch of noise that does not compress.
byte_vector counts(std::size_t bytes) {
  std::mt19937_64 random(bytes);
  byte_vector values(bytes);
  for (std::size_t at = 0; at < bytes; at += 2 + random() % 64 * 2) values[at] = std::byte(random() % 4);
  for (std::size_t at = 0; at < std::min(bytes / 3, frame_bytes); ++at) values[at] = std::byte(random());
  return values;
}

void write_store(const std::string& name, const byte_vector& bytes, const io::stream_format& format = frames) {
  const auto out = zarr::open_writer(name, format);
  out->write(bytes, {});
  out->commit();
}

std::uint64_t bytes_in(const report& done, part::kind way) {
  return std::ranges::find(done.parts, way, &part::what)->bytes;
}

// zarr_python_test.py runs it. Each NAME.AXIS.npy in the folder has what zarr-python reads from NAME.zarr:/data.
TEST_CASE("copies the stores that zarr-python wrote" * doctest::skip()) {
  const char* const folder = std::getenv("SLUICE_ZARR_CASES");
  REQUIRE(folder != nullptr);
  unsigned stores = 0;
  unsigned decoded_on_device = 0;
  for (const fs::path& answer : std::vector<fs::path>(fs::directory_iterator(folder), {})) {
    if (answer.extension() != ".npy") continue;
    const std::string name = (answer.parent_path() / answer.stem().stem()).string() + ".zarr:/data";
    CAPTURE(name);
    std::mt19937_64 random(std::hash<std::string>()(answer.stem()));
    const auto reference = io::open_reader(answer);
    const byte_vector expected = all_of(*reference);
    const auto copy = [&] {
      const auto in = zarr::open_reader(name, {.axis = std::stoi(answer.stem().extension().string().substr(1))});
      io::stream_format format = in->format();
      CHECK(format.type == reference->format().type);
      CHECK(format.shape == reference->format().shape);
      CHECK(all_of(*in) == expected);
      decoded_on_device += in->compressed_form()->frames() ? 1 : 0;

      const std::size_t width = random() % 2 == 0 ? format.frame_bytes() : size_of(format.type);
      schedule how = test::random_schedule(random, 4);
      how.chunk = random() % 2 == 0 ? std::nullopt : std::optional(1 + expected.size() / width / *how.chunk);
      how.streams = std::min(*how.streams, 4U);
      if (random() % 2 == 0) how.device = test::accelerator();
      INFO(width, " bytes an item, ", test::describe(how));
      if (!expected.empty() && !format.shape->empty() && random() % 8 == 0) format.shape->front() = io::unknown_length;
      const auto compress = static_cast<io::compression>(random() % 2 == 0 ? 1 : random() % 4);
      const auto out = zarr::open_writer(fs::path(answer).replace_extension(".copy"), format, {compress});
      copy_of(width).run({*in}, {*out}, how);
      out->commit();
    };
    CHECK_NOTHROW(copy());
    ++stores;
  }
  CHECK(stores != 0);
  CHECK(decoded_on_device >= stores / 5);
}

TEST_CASE("only compressed bytes cross the link, in either direction") {
  const scratch_folder folder;
  const byte_vector values = counts(8 * frame_bytes);
  const auto out = zarr::open_writer(folder / "a.zarr", frames);
  const schedule how{.device = test::accelerator(), .chunk = 3};
  const report written = copy_of(frame_bytes).run({values}, {*out}, how);
  out->commit();
  std::uint64_t stored_bytes = 0;
  for (const auto& file : fs::directory_iterator(folder / "a.zarr")) {
    if (file.path().extension() != ".json") stored_bytes += file.file_size();
  }
  CHECK(stored_bytes < values.size() / 4);
  CHECK(bytes_in(written, part::kind::download) == stored_bytes);

  byte_vector got;
  const report read = copy_of(frame_bytes).run({*zarr::open_reader(folder / "a.zarr")}, {got}, how);
  CHECK(got == values);
  CHECK(bytes_in(read, part::kind::upload) == stored_bytes + 8 * 32);
}

TEST_CASE("a store is the same under any schedule, and in ranges that other processes write") {
  const scratch_folder folder;
  const byte_vector values = counts(5 * frame_bytes);
  const auto copy = copy_of(2);
  for (const std::size_t chunk : {frame_bytes / 7, frame_bytes + 11}) {
    for (const device& on : test::devices()) {
      const auto first = zarr::open_writer(folder / "a.zarr", frames);
      const auto other = zarr::open_writer(folder / "a.zarr", frames);
      other->join(first->invite().value());
      for (unsigned turn = 0; const extent range : copy.split(values.size() / 2, 3)) {
        (void)copy.run_range(range, std::array{any_input(values)},
                             std::array{any_output(turn++ == 1 ? *first : *other)}, {.device = on, .chunk = chunk});
      }
      first->take_over(other->leave());
      first->commit();
      CHECK(all_of(folder / "a.zarr") == values);
      CHECK(folder.members() == 1);
    }
  }
}

TEST_CASE("a run goes on from a checkpoint, unless its chunks have gone") {
  const scratch_folder folder;
  const byte_vector values = counts(4 * frame_bytes);
  const auto copy = copy_of(2);
  std::vector<byte_vector> saved;
  schedule how{.device = test::accelerator(), .chunk = frame_bytes * 2 / 3};
  how.on_checkpoint = [&](std::span<const std::byte> taken) { saved.emplace_back(taken.begin(), taken.end()); };
  how.checkpoint_every = {};
  copy.run({values}, {*zarr::open_writer(folder / "a.zarr", frames)}, how);
  REQUIRE(folder.members() == 1);
  CHECK_FALSE(fs::exists(folder / "a.zarr"));

  how = {.device = test::accelerator()};
  how.resume = saved.at(1);
  const auto resume = [&](io::compression compress) {
    const auto out = zarr::open_writer(folder / "a.zarr", frames, {compress});
    copy.run({values}, {*out}, how);
    out->commit();
  };
  CHECK(contains(error_from([&] { resume(io::compression::zstd); }), "another type, shape or compression"));
  for (unsigned turn = 0; turn < 2; ++turn) {  // The second finds the chunks in the finished store.
    resume(io::compression::lz4);
    CHECK(all_of(folder / "a.zarr") == values);
    CHECK(folder.members() == 1);
  }
  fs::remove(folder / "a.zarr/c.1.0.0");
  CHECK(contains(error_from([&] { resume(io::compression::lz4); }), "is missing or has changed"));
}

TEST_CASE("a store appears whole or not at all, and replaces only an array") {
  const scratch_folder folder;
  const io::stream_format bytes{.type = element_type::u8};
  const byte_vector older = counts(100);
  write_store(folder / "a.zarr", older, bytes);
  zarr::open_writer(folder / "a.zarr", bytes)->write(counts(50), {});
  CHECK(contains(error_from([&] { write_store(folder / "a.zarr", counts(50)); }), "its last frame has 50 of"));
  CHECK(all_of(folder / "a.zarr") == older);
  CHECK(folder.members() == 1);

  fs::create_directory_symlink("a.zarr", folder / "link.zarr");
  write_store(folder / "link.zarr/", counts(60), bytes);
  CHECK(all_of(folder / "a.zarr") == counts(60));

  folder.put("file.zarr", "text");
  folder.put("folder.zarr/thesis.tex", "text");
  folder.put("group.zarr/zarr.json", R"({"zarr_format": 3, "node_type": "group"})");
  folder.put("a.zarr/notes.txt", "text");
  for (const auto& [name, cause] : {std::pair("file.zarr", "is a file"), std::pair("folder.zarr", "not a Zarr store"),
                                    std::pair("group.zarr", "is a Zarr group"), std::pair("a.zarr", "'notes.txt'")}) {
    const std::string path = folder / name;
    CHECK(contains(error_from([&] { write_store(path, older, bytes); }), cause));
  }
  CHECK(folder.members() == 5);

  const auto late = zarr::open_writer(folder / "late.zarr", bytes);
  folder.put("late.zarr/thesis.tex", "text");
  CHECK(contains(error_from([&] { late->commit(); }), "the result is kept as"));
  CHECK(fs::exists(folder / "late.zarr/thesis.tex"));
}

TEST_CASE("a writer converts what Zarr cannot hold, keeps the rate, and takes each byte once") {
  const scratch_folder folder;
  const auto out = zarr::open_writer(folder / "a.zarr", {.type = element_type::ci16, .rate_hz = 48e3, .scaled = true});
  out->write_at(4, bytes_of<std::int16_t>({-32768, 16384}));
  CHECK(contains(error_from([&] { out->write_at(2, bytes_of<std::int16_t>({1, 1})); }), "only once"));
  out->commit();
  const auto in = zarr::open_reader(folder / "a.zarr");
  CHECK(in->format().type == element_type::cf32);
  CHECK(in->format().rate_hz == 48e3);
  CHECK(all_of(*in) == bytes_of<float>({0, 0, -1, 0.5}));
}

TEST_CASE("a large item is cut into chunks") {
  const scratch_folder folder;
  byte_vector values(2 * 4100 * 4100);
  for (std::size_t at = 0; at < values.size(); at += 4099) values[at] = std::byte(at / 4099);
  write_store(folder / "a.zarr", values, {.type = element_type::u8, .shape = {{1, 2, 4100, 4100}}});
  CHECK(fs::exists(folder / "a.zarr/c.0.1.0.0"));
  const byte_vector got = all_of(folder / "a.zarr");
  CHECK((got.size() == values.size() && std::memcmp(got.data(), values.data(), got.size()) == 0));
}

/// Of four `int16` in chunks of two, with `changed` in place of the fields that it names.
std::string metadata(const std::string& changed = R"("fill_value": 7)") {
  return R"({"zarr_format": 3, "node_type": "array", "shape": [4], "data_type": "int16", "fill_value": 7,
    "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": [2]}}, "chunk_key_encoding": "default",
    "codecs": [{"name": "bytes", "configuration": {"endian": "little"}}], )" +
         changed + "}";
}

std::string shards(const std::string& inner, const std::string& codecs, const std::string& checksum = "") {
  return R"([{"name": "sharding_indexed", "configuration": {"chunk_shape": )" + inner + R"(, "codecs": )" + codecs +
         R"(, "index_codecs": [{"name": "bytes", "configuration": {"endian": "little"}})" + checksum + "]}}]";
}

const std::string plain = R"([{"name": "bytes", "configuration": {"endian": "little"}}])";

std::string index_of(const std::vector<std::uint64_t>& numbers) {
  return {reinterpret_cast<const char*>(numbers.data()), numbers.size() * sizeof numbers[0]};
}

TEST_CASE("metadata that is damaged, unknown or past a limit is refused") {
  const scratch_folder folder;
  const auto grid = [](const std::string& chunk) {
    return R"("chunk_grid": {"name": "regular", "configuration": {"chunk_shape": )" + chunk + "}}";
  };
  for (const auto& [text, cause] : std::vector<std::pair<std::string, std::string>>{
           {metadata().substr(0, 80), "not a JSON object"},
           {metadata(R"("attributes": )" + std::string(5000, '[')), "nested over 100"},
           {metadata(R"("zarr_format": 4)"), "version 4"},
           {metadata(R"("shape": [-4])"), "no valid 'shape'"},
           {metadata(R"("shape": [4, 4])"), "no valid 'chunk_shape'"},
           {metadata(R"("shape": [18446744073709551615])"), "2^56"},
           {metadata(R"("data_type": "string")"), "type string"},
           {metadata(R"("fill_value": 32768)"), "no valid 'fill_value'"},
           {metadata(R"("fill_value": "NaN")"), "no valid 'fill_value'"},
           {metadata(R"("novelty": {})"), "extension 'novelty'"},
           {metadata(R"("codecs": ["zfp"])"), "codec 'zfp'"},
           {metadata(R"("codecs": [])"), "no valid 'codecs'"},
           {metadata(R"("codecs": [{"name": "transpose", "configuration": {"order": [1]}}])"), "no valid 'order'"},
           {metadata(grid("[0]")), "no valid 'chunk_shape'"},
           {metadata(grid("[1000000000]")), "the most is 1 GiB"},
           {metadata(R"("codecs": )" + shards("[3]", plain)), "no valid 'chunk_shape'"},
           {metadata(grid("[100000000]") + R"(, "codecs": )" + shards("[1]", plain)), "the most is 2^24"}}) {
    folder.put("a.zarr/zarr.json", text);
    const std::string message = error_from([&] { all_of(folder / "a.zarr"); });
    INFO(message);
    CHECK((contains(message, "a.zarr") && contains(message, cause)));
  }
}

TEST_CASE("a chunk that is absent is fill, and one that is damaged or out of reach is named") {
  const scratch_folder folder;
  const auto refusal = [&] { return error_from([&] { all_of(folder / "a.zarr"); }); };
  folder.put("a.zarr/zarr.json", metadata(R"("attributes": {"a \" NaN": NaN})"));
  folder.put("a.zarr/c/0", std::string("\1\0\2\0", 4));
  const auto in = zarr::open_reader(folder / "a.zarr");
  CHECK(all_of(*in) == bytes_of<std::int16_t>({1, 2, 7, 7}));
  CHECK(contains(in->notices().at(0), "fill value"));
  fs::create_symlink("elsewhere", folder / "a.zarr/c/1");
  CHECK(contains(refusal(), "frames 2 to 3, in the file c/1, cannot be read"));
  fs::remove(folder / "a.zarr/c/1");
  folder.put("a.zarr/c/1", "cut");
  CHECK(contains(refusal(), "c/1, is damaged: it has 3 bytes instead of 4"));
  fs::remove_all(folder / "a.zarr");
  CHECK(contains(error_from([&] { all_of(*in); }), "has gone"));

  // Shards within shards.
  folder.put("a.zarr/zarr.json", metadata(R"("codecs": )" + shards("[2]", shards("[1]", plain))));
  folder.put("a.zarr/c/1", std::string("..\5\0", 4) + index_of({UINT64_MAX, UINT64_MAX, 0, 2}) + index_of({2, 34}));
  CHECK(all_of(folder / "a.zarr") == bytes_of<std::int16_t>({7, 7, 7, 5}));
  folder.put("a.zarr/c/1", index_of({UINT64_MAX - 1, 34}));
  CHECK(contains(refusal(), "past the end of its shard"));
  folder.put("a.zarr/zarr.json", metadata(R"("codecs": )" + shards("[2]", plain, R"(, "crc32c")")));
  CHECK(contains(refusal(), "too short for an index"));
  folder.put("a.zarr/c/1", index_of({0, 4}) + "abcd");
  CHECK(contains(refusal(), "checksum of its shard's index"));

  write_store(folder / "b.zarr", counts(3 * frame_bytes));
  std::fstream(folder / "b.zarr/c.2.0.0").seekp(16) << "\xff\xff\xff\x7f";
  for (const device& on : test::devices()) {
    byte_vector got;
    const auto run = [&] { copy_of(frame_bytes).run({*zarr::open_reader(folder / "b.zarr")}, {got}, {.device = on}); };
    CHECK(contains(error_from(run), "b.zarr: frame 2, in the file c.2.0.0, is damaged"));
  }
}

TEST_CASE("the fill value of Zarr v2 is missing only where xarray put it there") {
  const scratch_folder folder;
  const auto first_value = [&](const std::string& fill, const std::string& attributes) {
    folder.put("a.zarr/.zarray",
               R"({"zarr_format": 2, "shape": [4], "chunks": [2], "dtype": "<i2", "fill_value": )" + fill + "}");
    folder.put("a.zarr/.zattrs", attributes);
    return io::read_numbers(*zarr::open_reader(folder / "a.zarr")).values.at(0).real();
  };
  CHECK(std::isnan(first_value("-999", R"({"_ARRAY_DIMENSIONS": ["time"]})")));
  CHECK(first_value("0", R"({"_ARRAY_DIMENSIONS": ["time"]})") == 0);
  CHECK(first_value("-999", "{}") == -999);
}

TEST_CASE("an array is found in a group, and its values mean what its attributes say") {
  const scratch_folder folder;
  const std::string group = R"({"zarr_format": 3, "node_type": "group"})";
  folder.put("a.zarr/zarr.json", group);
  folder.put("a.zarr/inner/zarr.json", group);
  folder.put("a.zarr/inner/names/zarr.json", metadata(R"("data_type": "string")"));
  folder.put("a.zarr/inner/x/zarr.json", metadata(R"("attributes": {"scale_factor": 0.5, "_FillValue": 1})"));
  folder.put("a.zarr/inner/x/c/0", std::string("\1\0\2\0", 4));
  fs::create_directory_symlink("..", folder / "a.zarr/inner/circle");
  CHECK((zarr::is_zarr(folder / "a.zarr:/inner") && zarr::is_zarr(folder / "a.zarr/inner/x") &&
         !zarr::is_zarr(folder.path)));
  CHECK(all_of(*zarr::open_reader(folder / "a.zarr", {.stored = true})) == bytes_of<std::int16_t>({1, 2, 7, 7}));
  const io::number_table read = io::read_numbers(*zarr::open_reader(folder / "a.zarr"));
  CHECK((std::isnan(read.values.at(0).real()) && read.values.at(1) == 1.0 && read.values.at(3) == 3.5));

  folder.put("a.zarr/y/zarr.json", metadata());
  CHECK(contains(error_from([&] { all_of(folder / "a.zarr"); }), "one of '/inner/x' (4,), '/y' (4,)"));
  CHECK(contains(error_from([&] { all_of(folder / "a.zarr:/z"); }), "has no '/z'; it has"));
  CHECK(all_of(folder / "a.zarr:y") == bytes_of<std::int16_t>({7, 7, 7, 7}));
}

}  // namespace
