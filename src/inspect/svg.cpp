#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "inspect/bars.hpp"
#include "inspect/words.hpp"
#include "sluice/inspect/timeline.hpp"
#include "support/printable.hpp"

namespace sluice::inspect {
namespace {

using namespace detail;

constexpr double width = 920;
constexpr double margin = 24;
constexpr double plot_left = 140;
constexpr double plot_width = width - margin - plot_left;
constexpr double plot_top = 76;
constexpr double row_height = 38;
constexpr double bar_height = 28;
constexpr double thinnest_bar = 2;
constexpr std::size_t legend_columns = 4;

// Okabe and Ito's colours, which readers with colour blindness can tell apart. Dark text is legible on each.
constexpr std::array colours{"#56b4e9", "#e69f00", "#2fbf94", "#cc79a7", "#e6d534", "#f0763a", "#8f9bf0"};

// The picture has its own background, so it is legible on a page of the other scheme too.
constexpr const char* style = R"(<style>
text{font:13px system-ui,-apple-system,"Segoe UI",Helvetica,Arial,sans-serif;fill:#1f2328}
.title{font-size:17px;font-weight:600}.note{font-size:12px;fill:#59636e}.chunk{font-size:12px;fill:#111}
.card{fill:#fff;stroke:#d1d9e0}.lane{fill:#f3f5f7}.other{fill:#d1d9e0}.grid{fill:#e2e6ea}
@media(prefers-color-scheme:dark){text{fill:#e6edf3}.note{fill:#9198a1}.chunk{fill:#111}
.card{fill:#0d1117;stroke:#3d444d}.lane{fill:#161c24}.other{fill:#3d444d}.grid{fill:#262c34}}
</style>
)";

/// Any bytes as XML text, cut to `most` characters.
std::string escaped(std::string_view raw, std::size_t most) {
  const std::string text = printable(raw);
  std::string xml;
  std::size_t characters = 0;
  for (const char byte : text) {
    if ((byte & 0xC0) != 0x80 && ++characters > most) return xml + "…";
    xml += byte == '&' ? "&amp;" : byte == '<' ? "&lt;" : byte == '>' ? "&gt;" : std::string(1, byte);
  }
  return xml;
}

/// 1, 2 or 5 times a power of ten, which divides `span` into at most 10 steps.
double round_step(double span) {
  const double power = std::pow(10, std::floor(std::log10(span / 10)));
  for (const double factor : {1, 2, 5}) {
    if (span / (factor * power) <= 10) return factor * power;
  }
  return 10 * power;
}

class painter {
 public:
  painter(const report& run, std::size_t chunks) : run_(run), bars_(bars_of(run)), rows_(parts_in_order(run)) {
    choose_chunks(chunks);
    for (const bar& each : bars_) {
      if (!shown_.contains(each.chunk)) continue;
      from_ = std::min(from_, each.start);
      to_ = std::max(to_, each.end);
    }
    std::erase_if(bars_, [&](const bar& each) { return each.end < from_ || each.start > to_; });
    std::erase_if(rows_, [&](std::size_t row) { return std::ranges::find(bars_, row, &bar::part) == bars_.end(); });
  }

  std::string paint(const std::string& title) && {
    const double bottom = plot_top + row_height * static_cast<double>(rows_.size());
    const std::size_t legend_rows = (shown_.size() + legend_columns - 1) / legend_columns;
    const double height = bottom + 48 + 22 * static_cast<double>(legend_rows);
    svg_ = fmt::format(
        "<svg xmlns='http://www.w3.org/2000/svg' role='img' width='{0:.1f}' height='{1:.1f}' "
        "viewBox='0 0 {0:.0f} {1:.0f}'>\n<title>{2}</title>\n{3}",
        width, height, escaped(title, 80), style);
    box(0.5, 0.5, width - 1, height - 1, "class='card' rx='8'");
    text(margin, 34, "class='title'", escaped(title, 80));
    text(margin, 55, "class='note'", escaped(caption(), 130));
    if (to_ > from_) {
      paint_axis(bottom);
      for (std::size_t row = 0; row < rows_.size(); ++row) paint_row(row);
      paint_legend(bottom + 46);
    }
    return svg_ + "</svg>\n";
  }

 private:
  struct look {
    std::string fill;
    std::string label;
  };

  /// A long timeline has a hole in its middle, so they come from the middle of its first unbroken stretch.
  void choose_chunks(std::size_t count) {
    const std::vector<interval>& all = run_.timeline;
    if (all.empty()) return;
    const std::uint64_t first = all.front().chunk;
    std::uint64_t last = first;
    for (const interval& each : all) last = each.chunk == last + 1 ? each.chunk : last;
    const std::uint64_t start = first + (last + 1 - first - std::min<std::uint64_t>(count, last + 1 - first)) / 2;
    for (const interval& each : all) {
      if (each.chunk < start || each.chunk - start >= count) continue;
      look& own = shown_[each.chunk];
      own.fill = fmt::format("fill='{}'", colours[(each.chunk - start) % colours.size()]);
      if (own.label.empty() && !each.on_host) own.label = fmt::format(", stream {}", each.row);
    }
  }

  [[nodiscard]] std::string caption() const {
    if (shown_.empty()) return "This run has no timeline.";
    return fmt::format("{} · {} of {} of {} · {} · {} of input", run_.device, shown_.size(),
                       counted(run_.chunks, "chunk"), counted(run_.chunk, "item"), counted(run_.streams, "stream"),
                       with_si_prefix(ratio(static_cast<double>(run_.input_bytes), run_.seconds), "B/s"));
  }

  [[nodiscard]] double x_of(double seconds) const {
    return plot_left + plot_width * std::clamp((seconds - from_) / (to_ - from_), 0.0, 1.0);
  }

  void paint_axis(double bottom) {
    const double step = round_step(to_ - from_);
    const int thousands = step >= 1 ? 0 : step >= 5e-4 ? -1 : -2;
    const double unit = std::pow(1000, thousands);
    for (int tick = 0; tick * step <= to_ - from_; ++tick) {
      const double x = x_of(from_ + tick * step);
      box(x - 0.5, plot_top - 4, 1, bottom - plot_top + 4, "class='grid'");
      text(x, bottom + 16, "class='note' text-anchor='middle'",
           fmt::format("{:.{}f} {}s", tick * step / unit, step < 0.99 * unit ? 1 : 0, si_prefix(thousands)));
    }
  }

  void paint_row(std::size_t row) {
    const double y = plot_top + row_height * static_cast<double>(row);
    const std::string_view name = run_.parts[rows_[row]].name;
    const std::size_t number_at = std::min(name.rfind(" #"), name.size());  // It tells stages of one name apart.
    text(plot_left - 12, y + 19, "text-anchor='end'",
         escaped(name.substr(0, number_at), number_at == name.size() ? 14 : 11) + escaped(name.substr(number_at), 6));
    box(plot_left, y, plot_width, bar_height, "class='lane' rx='3'");
    for (const bar& each : bars_) {
      if (each.part != rows_[row]) continue;
      const double x = x_of(each.start);
      const double length = std::max(thinnest_bar, x_of(each.end) - x - 1);
      const auto own = shown_.find(each.chunk);
      box(x, y, length, bar_height, "rx='2' " + (own != shown_.end() ? own->second.fill : "class='other'"));
      const std::string number = std::to_string(each.chunk);
      if (own != shown_.end() && length > 4 + 7 * static_cast<double>(number.size())) {
        text(x + length / 2, y + 18, "class='chunk' text-anchor='middle'", number);
      }
    }
  }

  void paint_legend(double top) {
    std::size_t index = 0;
    for (const auto& [chunk, own] : shown_) {
      const std::size_t line = index / legend_columns;
      const double x = plot_left + plot_width / legend_columns * static_cast<double>(index++ % legend_columns);
      const double y = top + 22 * static_cast<double>(line);
      box(x, y - 10, 12, 12, "rx='2' " + own.fill);
      text(x + 18, y, "class='note'", fmt::format("chunk {}{}", chunk, own.label));
    }
  }

  void box(double x, double y, double across, double down, const std::string& more) {
    svg_ += fmt::format("<rect x='{:.1f}' y='{:.1f}' width='{:.1f}' height='{:.1f}' {}/>\n", x, y, across, down, more);
  }

  void text(double x, double y, const std::string& more, const std::string& xml) {
    svg_ += fmt::format("<text x='{:.1f}' y='{:.1f}' {}>{}</text>\n", x, y, more, xml);
  }

  const report& run_;
  std::vector<bar> bars_;
  std::vector<std::size_t> rows_;
  std::map<std::uint64_t, look> shown_;
  double from_ = HUGE_VAL;
  double to_ = -HUGE_VAL;
  std::string svg_;
};

}  // namespace

std::string to_svg(const report& run, const picture& setup) {
  return painter(run, setup.chunks).paint(setup.title.empty() ? "Timeline" : setup.title);
}

}  // namespace sluice::inspect
