#include "trace/charts.hpp"

#include <fmt/format.h>

#include <array>
#include <cmath>
#include <numeric>
#include <optional>

#include "base/text.hpp"
#include "trace/wording.hpp"

namespace outspan::trace {
namespace {

using std::chrono::nanoseconds;

// In pixels: the names, the plot with its columns, and the totals.
constexpr int kLeft = 140, kColumns = 800, kRight = 160, kWidth = kLeft + kColumns + kRight;
constexpr int kAxisHeight = 22, kHeadingHeight = 24, kTrackHeight = 20, kGaugeHeight = 40, kGap = 5;
/// Merged spans share a tooltip for this many columns.
constexpr int kTipColumns = 10;
constexpr std::size_t kMostSeparateSpans = 200, kMostRows = 64, kColours = kProgramColour + 1;

/// Maps times to columns.
class Scale {
public:
  explicit Scale(nanoseconds length) : length_(std::max(length, nanoseconds(1))) {}
  nanoseconds length() const { return length_; }
  double x(nanoseconds time) const { return kColumns * share_of(time, length_); }
  int column(nanoseconds time) const { return std::min(static_cast<int>(x(time)), kColumns - 1); }
  std::string describe(int first, int end) const {
    return format_time(time_at(first)) + " to " + format_time(time_at(end));
  }

private:
  nanoseconds time_at(double column) const {
    return std::chrono::round<nanoseconds>(length_ * column / kColumns);
  }

  nanoseconds length_;
};

/// Stacks rows under an axis of time, with a heading for each process.
class Chart {
public:
  explicit Chart(const Recording& recording) : recording_(recording), scale_(recording.length) {}
  const Scale& scale() const { return scale_; }

  /// `plot` has its origin at the row's top left, and `totals` is SVG for the right of it.
  void add_row(std::uint32_t process, std::string_view name, int height, std::string_view plot,
               std::string_view totals) {
    if (std::exchange(process_, process) != process) {
      rows_ += fmt::format(R"(<text class="process" y="{}">{}</text>)", y_ + kHeadingHeight - 8,
                           escaped(shortened(recording_.processes.at(process), 80)));
      y_ += kHeadingHeight;
    }
    rows_ += fmt::format(
        R"svg(<g transform="translate({} {})"><text x="{}" y="14"><title>{}</title>{}</text>)svg"
        R"(<rect class="row" width="{}" height="{}"/>{}{}</g>)"
        "\n",
        kLeft, y_, 10 - kLeft, escaped(name), escaped(shortened(name, 19)), kColumns, height, plot, totals);
    y_ += height + kGap;
  }

  std::string finish(std::string_view label, std::size_t left_out) const {
    auto svg = fmt::format(
        R"(<div class="wide"><svg viewBox="0 0 {} {}" role="img" aria-label="{}">{}{}</svg></div>)", kWidth,
        y_, label, axis(), rows_);
    if (left_out > 0)
      svg +=
          fmt::format(R"(<p class="note">The {} least used rows are left out.</p>)", format_count(left_out));
    return svg;
  }

private:
  std::string axis() const {
    nanoseconds step(1);
    // 1, 2, 5, 10, 20 and so on.
    for (int i = 0; step * 10 < scale_.length(); ++i) step = i % 3 == 1 ? step * 5 / 2 : step * 2;
    std::string svg;
    for (nanoseconds time{}; time <= scale_.length(); time += step) {
      svg += fmt::format(
          R"(<path class="grid" d="M{0:.1f} {1}V{2}"/><text class="tick" x="{0:.1f}" y="12">{3}</text>)",
          kLeft + scale_.x(time), kAxisHeight - 4, y_, format_time(time));
    }
    return svg;
  }

  const Recording& recording_;
  Scale scale_;
  std::string rows_;
  std::optional<std::uint32_t> process_;
  int y_ = kAxisHeight;
};

/// The places of the `kMostRows` heaviest of `count` rows, in order.
template <class Weigh>
std::vector<std::size_t> chosen_rows(std::size_t count, Weigh weigh) {
  std::vector<std::size_t> rows(count);
  std::iota(rows.begin(), rows.end(), 0);
  std::ranges::stable_sort(rows, std::greater(), weigh);
  rows.resize(std::min(count, kMostRows));
  std::ranges::sort(rows);
  return rows;
}

/// Fills each column from the bottom of the row, as high as `heights` says.
std::string area(std::string_view style, const std::vector<int>& heights, int bottom) {
  auto svg = fmt::format(R"(<path class="{}" d="M0 {})", style, bottom);
  for (int column = 0, last = 0; column < kColumns; ++column) {
    if (std::exchange(last, heights[column]) != heights[column])
      svg += fmt::format("H{}V{}", column, bottom - last);
  }
  return svg + fmt::format(R"(H{}V{}z"/>)", kColumns, bottom);
}

std::string tooltip(int first, int end, int height, std::string_view text) {
  return fmt::format(R"(<rect class="tip" x="{}" width="{}" height="{}"><title>{}</title></rect>)", first,
                     end - first, height, escaped(text));
}

/// Draws the rows of the timeline.
class TrackPainter {
public:
  TrackPainter(const Recording& recording, const Totals& totals, const Scale& scale)
      : names_(recording.names), scale_(scale), colours_(names_.size()) {
    for (std::size_t rank = 0; rank < totals.kernels.size(); ++rank)
      colours_[totals.kernels[rank].kernel] = colour_of(totals, rank);
  }

  std::string plot(const Track& track) const {
    return track.spans.size() <= kMostSeparateSpans ? separate(track) : merged(track) + tooltips(track);
  }

private:
  /// "upload for heat".
  std::string label(std::uint32_t name, std::uint32_t kernel) const {
    const auto text = shortened(names_[name], 60);
    return kernel == name || kernel == Recording::kProgram ? text
                                                           : text + " for " + shortened(names_[kernel], 60);
  }

  std::string separate(const Track& track) const {
    std::string svg;
    for (const auto& span : track.spans) {
      auto text = label(span.name, span.kernel);
      if (span.kernel != Recording::kProgram) text += fmt::format(", launch {}", span.launch);
      if (span.bytes > 0) text += ", " + format_bytes(span.bytes);
      // A hair is left between neighbours, but every span shows.
      svg += fmt::format(
          R"(<rect class="c{}" x="{:.1f}" width="{:.1f}" height="{}"><title>{}: {} from {}</title></rect>)",
          colours_[span.kernel], scale_.x(span.begin), std::max(scale_.x(span.end - span.begin) - 0.5, 1.0),
          kTrackHeight, escaped(text), format_time(span.end - span.begin), format_time(span.begin));
    }
    return svg;
  }

  /// Calls `visit(column, span, share)` with the share of each column's time that goes to each span.
  template <class Visit>
  void for_columns(const Track& track, Visit visit) const {
    for_busy_time(track.spans, [&](const Work& span, nanoseconds begin, nanoseconds end) {
      for (int column = scale_.column(begin); column <= scale_.column(end); ++column)
        visit(column, span, std::min(scale_.x(end), column + 1.0) - std::max(scale_.x(begin), column + 0.0));
    });
  }

  /// Each column is as high as it was busy, with its colours stacked.
  std::string merged(const Track& track) const {
    std::vector<std::array<double, kColours>> shares(kColumns);
    for_columns(track, [&](int column, const Work& span, double share) {
      shares[column][colours_[span.kernel]] += share;
    });
    std::string svg;
    std::vector<double> stacked(kColumns);
    std::vector<int> heights(kColumns);
    for (std::size_t colour = 0; colour < kColours; ++colour) {
      const auto below = heights;
      for (int column = 0; column < kColumns; ++column) {
        stacked[column] += shares[column][colour];
        if (stacked[column] > 0)
          heights[column] = std::max(static_cast<int>(std::lround(stacked[column] * kTrackHeight)), 1);
      }
      // The taller areas lie behind.
      if (heights != below) svg.insert(0, area(fmt::format("c{}", colour), heights, kTrackHeight));
    }
    return svg;
  }

  std::string tooltips(const Track& track) const {
    std::vector<std::map<std::pair<std::uint32_t, std::uint32_t>, double>> cells(kColumns / kTipColumns);
    for_columns(track, [&](int column, const Work& span, double share) {
      cells[column / kTipColumns][{span.name, span.kernel}] += share / kTipColumns;
    });
    std::string svg;
    for (int first = 0; first < kColumns; first += kTipColumns) {
      const auto& cell = cells[first / kTipColumns];
      if (cell.empty()) continue;
      double busy = 0;
      for (const auto& entry : cell) busy += entry.second;
      const auto [name, kernel] =
          std::ranges::max_element(cell, {}, [](const auto& entry) { return entry.second; })->first;
      svg += tooltip(first, first + kTipColumns, kTrackHeight,
                     fmt::format("{}: {:.0f}% busy, {}{}", scale_.describe(first, first + kTipColumns),
                                 100 * busy, cell.size() > 1 ? "most of all " : "", label(name, kernel)));
    }
    return svg;
  }

  const std::vector<std::string>& names_;
  const Scale& scale_;
  std::vector<std::size_t> colours_;  ///< By the place of a kernel's name.
};

/// Text that ends `x` pixels to the right of the plot.
std::string margin_text(std::string_view style, int x, int y, std::string_view text) {
  return fmt::format(R"(<text class="end {}" x="{}" y="{}">{}</text>)", style, kColumns + x, y,
                     escaped(text));
}

/// The most that was held in each column.
std::vector<std::uint64_t> column_peaks(const Gauge& gauge, const Scale& scale) {
  std::vector<std::uint64_t> peaks(kColumns);
  std::uint64_t held = 0;
  auto level = gauge.levels.begin();
  for (int column = 0; column < kColumns; ++column) {
    peaks[column] = held;
    for (; level != gauge.levels.end() && scale.column(level->time) == column; ++level) {
      held = level->bytes;
      peaks[column] = std::max(peaks[column], held);
    }
  }
  return peaks;
}

std::string plot_gauge(const Gauge& gauge, const Scale& scale) {
  constexpr int kFullHeight = kGaugeHeight - 4;
  const bool has_cap = gauge.cap != kUnlimited;
  const auto top = std::max({gauge.peak, has_cap ? gauge.cap : 0, std::uint64_t{1}});
  const auto height = [&](std::uint64_t bytes) {
    return static_cast<int>(std::ceil(static_cast<double>(bytes) / static_cast<double>(top) * kFullHeight));
  };
  const auto peaks = column_peaks(gauge, scale);
  std::vector<int> heights(kColumns);
  std::ranges::transform(peaks, heights.begin(), height);
  auto svg = area("level", heights, kGaugeHeight);
  if (has_cap)
    svg += fmt::format(R"(<path class="cap" d="M0 {}H{}"/>)", kGaugeHeight - height(gauge.cap), kColumns);
  for (int first = 0; first < kColumns; first += kTipColumns) {
    const auto most = *std::max_element(peaks.begin() + first, peaks.begin() + first + kTipColumns);
    svg += tooltip(first, first + kTipColumns, kGaugeHeight,
                   scale.describe(first, first + kTipColumns) + ": up to " + format_bytes(most));
  }
  return svg;
}

}  // namespace

std::size_t colour_of(const Totals& totals, std::size_t rank) {
  return totals.kernels[rank].kernel == Recording::kProgram ? kProgramColour : std::min(rank, kOthersColour);
}

std::string timeline_chart(const Recording& recording, const Totals& totals) {
  Chart chart(recording);
  const TrackPainter painter(recording, totals, chart.scale());
  const auto rows =
      chosen_rows(recording.tracks.size(), [&](std::size_t row) { return totals.tracks[row].busy; });
  const auto busiest = std::ranges::max_element(totals.tracks, {}, &TrackTotals::busy);
  for (const auto row : rows) {
    const auto& track = recording.tracks[row];
    const auto& sums = totals.tracks[row];
    auto margin = margin_text(&sums == &*busiest ? "busiest" : "", 80, 14,
                              format_share(sums.busy, recording.length) + " busy");
    if (track.resource != Resource::Device)
      margin += margin_text("faint", kRight, 14, format_bytes(sums.bytes));
    chart.add_row(track.process, track.name, kTrackHeight, painter.plot(track), margin);
  }
  return chart.finish("When each device, link and disk was busy", recording.tracks.size() - rows.size());
}

std::string memory_chart(const Recording& recording) {
  Chart chart(recording);
  const auto rows = chosen_rows(recording.gauges.size(), [&](std::size_t row) {
    return static_cast<double>(recording.gauges[row].peak) /
           (static_cast<double>(recording.gauges[row].cap) + 1);
  });
  for (const auto row : rows) {
    const auto& gauge = recording.gauges[row];
    const auto margin = margin_text("", kRight, 14, "peak " + format_bytes(gauge.peak)) +
                        margin_text("faint", kRight, 29,
                                    gauge.cap == kUnlimited ? "no cap" : "cap " + format_bytes(gauge.cap));

    chart.add_row(gauge.process, gauge.name, kGaugeHeight, plot_gauge(gauge, chart.scale()), margin);
  }
  return chart.finish("Memory in use over time", recording.gauges.size() - rows.size());
}

}  // namespace outspan::trace
