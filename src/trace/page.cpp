#include "trace/page.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "trace/charts.hpp"
#include "trace/verdict.hpp"
#include "trace/wording.hpp"

namespace outspan::trace {
namespace {

constexpr std::string_view kHead = R"css(<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
:root { color-scheme: light dark; --page: #fff; --ink: #1c2128; --faint: #5c6672; --line: #dde1e6;
  --panel: #f3f5f7; --accent: #2a6fd0; --level: #9dbbe0; --cap: #c9372c }
@media (prefers-color-scheme: dark) {
  :root { --page: #14171c; --ink: #e4e8ed; --faint: #98a2ae; --line: #2f353e;
    --panel: #1e232a; --accent: #6aa5f5; --level: #3f608c; --cap: #f58076 }
}
.c0 { --c: #3b82de } .c1 { --c: #eb8a2f } .c2 { --c: #27a888 } .c3 { --c: #cf5f9f }
.c4 { --c: #d2b92c } .c5 { --c: #8b6fd9 } .c6 { --c: #9c7759 } .c7 { --c: #8d96a1 }
body { max-width: 1100px; margin: 0 auto; padding: 28px 20px 48px; background: var(--page); color: var(--ink);
  font: 15px/1.5 system-ui, sans-serif; font-variant-numeric: tabular-nums; overflow-wrap: anywhere }
h1 { margin: 0 0 6px; font-size: 26px; line-height: 1.25 }
h2 { margin: 34px 0 2px; font-size: 18px }
p { margin: 6px 0 }
code { font: 0.92em ui-monospace, monospace }
header, .note, dt, th, .none { color: var(--faint) }
.note { margin: 0 0 10px; font-size: 13px }
.verdict { margin: 10px 0 18px; padding: 16px 20px; background: var(--panel);
  border-left: 4px solid var(--accent) }
.warning { color: var(--cap) }
dl { display: flex; flex-wrap: wrap; gap: 10px 44px; margin: 0 }
dt { font-size: 13px }
dd { margin: 0; font-size: 20px; font-weight: 600 }
.legend { display: flex; flex-wrap: wrap; gap: 2px 18px; margin: 0 0 10px; font-size: 13px }
i { display: inline-block; width: 10px; height: 10px; margin-right: 7px; border-radius: 2px;
  background: var(--c) }
.wide { overflow-x: auto }
svg { display: block; min-width: 860px; font-size: 12px }
svg rect, svg path { fill: var(--c) }
svg text { fill: var(--ink) }
svg .process, svg .busiest { font-weight: 700 }
svg .tick { text-anchor: middle }
svg .end { text-anchor: end }
svg .tick, svg .faint { fill: var(--faint) }
svg .row { fill: var(--faint); opacity: 0.09 }
svg .grid { stroke: var(--line) }
svg .level { fill: var(--level) }
svg .cap { stroke: var(--cap); stroke-dasharray: 5 3 }
svg .tip { fill: var(--ink); opacity: 0 }
svg .tip:hover { opacity: 0.2 }
table { width: 100%; border-collapse: collapse; font-size: 13px }
th, td { padding: 6px 0 6px 14px; border-bottom: 1px solid var(--line); text-align: right;
  white-space: nowrap }
th { font-weight: 500 }
tr > :first-child { min-width: 160px; padding-left: 0; text-align: left; white-space: normal }
tfoot td { border: 0; font-weight: 600 }
</style>
)css";

/// Escapes the text, and sets what is in backquotes as code.
std::string with_code(std::string_view text) {
  std::string html;
  bool is_code = false;
  for (const char letter : escaped(text)) {
    if (letter != '`') {
      html += letter;
      continue;
    }
    is_code = !is_code;
    html += is_code ? "<code>" : "</code>";
  }
  return html;
}

std::string verdict_box(const Recording& recording, const Totals& totals) {
  const auto verdict = judge(recording, totals);
  auto html = fmt::format(R"(<section class="verdict"><h1>{}</h1><p>{}</p><p>{}</p>)",
                          escaped(verdict.headline), escaped(verdict.evidence), with_code(verdict.cure));
  if (recording.is_cut_short) {
    html += R"(<p class="warning">The trace is unfinished, as when its process is killed. )"
            "This page covers the part that was written.</p>";
  }
  return html + "</section>\n";
}

KernelTotals sum_of(const Totals& totals) {
  KernelTotals sum;
  for (const auto& kernel : totals.kernels) {
    sum.launches += kernel.launches;
    sum.pieces += kernel.pieces;
    sum.time += kernel.time;
    for (const auto& [name, bytes] : kernel.bytes) sum.bytes[name] += bytes;
  }
  return sum;
}

std::string figures(const Recording& recording, const Totals& totals) {
  const auto figure = [](std::string_view name, std::string_view value) {
    return fmt::format("<div><dt>{}</dt><dd>{}</dd></div>", name, escaped(value));
  };
  const auto bytes_on = [&](Resource resource) {
    std::uint64_t bytes = 0;
    for (std::size_t i = 0; i < totals.tracks.size(); ++i)
      bytes += recording.tracks[i].resource == resource ? totals.tracks[i].bytes : 0;
    return format_bytes(bytes);
  };
  const auto sum = sum_of(totals);
  return "<dl>" + figure("length", format_time(recording.length)) +
         figure("all idle", format_share(totals.idle, recording.length)) +
         figure("launches", format_count(sum.launches)) + figure("pieces", format_count(sum.pieces)) +
         figure("over links", bytes_on(Resource::Link)) +
         figure("to and from disk", bytes_on(Resource::Disk)) + "</dl>\n";
}

std::string swatch(std::size_t colour, std::string_view name) {
  return fmt::format(R"(<i class="c{}"></i>{})", colour, escaped(name));
}

std::string_view name_of(const Recording& recording, const KernelTotals& totals) {
  if (totals.kernel == Recording::kProgram) return "the program";
  return recording.names[totals.kernel];
}

std::string legend(const Recording& recording, const Totals& totals) {
  std::string html = R"(<p class="legend">)";
  for (std::size_t rank = 0; rank < totals.kernels.size(); ++rank) {
    const auto colour = colour_of(totals, rank);
    if (colour == kOthersColour && rank > kOthersColour) continue;
    const auto name = colour == kOthersColour ? "other kernels" : name_of(recording, totals.kernels[rank]);
    html += fmt::format("<span>{}</span>", swatch(colour, shortened(name, 40)));
  }
  return html + "</p>\n";
}

std::string table_row(std::string_view heading, const KernelTotals& kernel, const Totals& totals) {
  auto html = fmt::format("<tr><td>{}</td>", heading);
  const auto cell = [&](bool is_present, const std::string& text) {
    html += is_present ? fmt::format("<td>{}</td>", text) : R"(<td class="none">–</td>)";
  };
  cell(kernel.pieces > 0, format_count(kernel.launches));
  cell(kernel.pieces > 0, format_count(kernel.pieces));
  cell(kernel.pieces > 0, format_time(kernel.time));
  for (const auto name : totals.transfers) {
    const auto bytes = kernel.bytes.contains(name) ? kernel.bytes.at(name) : 0;
    cell(bytes > 0, format_bytes(bytes));
  }
  return html + "</tr>\n";
}

std::string kernel_table(const Recording& recording, const Totals& totals) {
  std::string html =
      R"(<div class="wide"><table><thead><tr><th>kernel</th><th>launches</th><th>pieces</th><th>time</th>)";
  for (const auto name : totals.transfers) html += fmt::format("<th>{}</th>", escaped(recording.names[name]));
  html += "</tr></thead>\n<tbody>";
  for (std::size_t rank = 0; rank < totals.kernels.size(); ++rank) {
    const auto& kernel = totals.kernels[rank];
    html += table_row(swatch(colour_of(totals, rank), name_of(recording, kernel)), kernel, totals);
  }
  return html + "</tbody><tfoot>" + table_row("total", sum_of(totals), totals) + "</tfoot></table></div>";
}

std::string section(std::string_view heading, std::string_view note, std::string_view body) {
  return fmt::format("<h2>{}</h2><p class=\"note\">{}</p>\n{}\n", heading, note, body);
}

}  // namespace

std::string report_page(const Recording& recording, std::string_view title) {
  const auto totals = add_up(recording);
  auto html = fmt::format("{0}<title>{1} · Outspan</title>\n<header>Outspan’s report on {1}</header>\n{2}",
                          kHead, escaped(title), verdict_box(recording, totals));
  if (!recording.tracks.empty()) {
    html += figures(recording, totals);
    html += section(
        "Timeline",
        "Work has the colour of the kernel that it was for. Where spans are too many to draw, a bar is "
        "as high as the track was busy. Point at one for details, or open the trace in Perfetto to zoom.",
        legend(recording, totals) + timeline_chart(recording, totals));
  }
  if (!recording.gauges.empty())
    html += section("Memory", "The dashed line is the cap. A row without one is as high as its peak.",
                    memory_chart(recording));
  if (!recording.tracks.empty()) {
    html += section(
        "Kernels",
        "Time is that of the pieces, summed over all devices. The other columns are the bytes moved on "
        "a kernel’s behalf, or for the program’s own reads, writes and saves.",
        kernel_table(recording, totals));
  }
  return html + "</html>\n";
}

}  // namespace outspan::trace
