#include "core/diagnostics/report.h"

#include <cmath>

#include "core/text/table.h"
#include "kernels/base/text.h"

namespace tn {
namespace {

constexpr size_t kMostRows = 50;
constexpr int kTicks = 4;

constexpr const char* kHead = R"(<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>Tenure memory report</title>
<style>
:root { color-scheme: light dark; }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 60rem; margin: 2rem auto; padding: 0 1rem; }
svg text { font-size: 12px; fill: currentColor; }
line { stroke: #8884; }
polyline { fill: none; stroke: currentColor; stroke-width: 1.5; }
div { overflow-x: auto; }
table { border-collapse: collapse; width: 100%; }
th, td { text-align: left; padding: .25rem .6rem; border-bottom: 1px solid #8884; white-space: nowrap; }
.number { text-align: right; font-variant-numeric: tabular-nums; }
.site { font-family: monospace; white-space: normal; overflow-wrap: anywhere; min-width: 14rem; }
i { display: inline-block; width: .8em; height: .8em; margin-right: .5em; border-radius: 2px; }
</style>
<h1>Memory report</h1>
)";

struct Band {
  const char* name;
  const char* colour;
  const char* meaning;
};

// The holders in their order, and then the pool.
constexpr std::array<Band, kHolderNames.size() + 1> kBands = {{
    {kHolderNames[0], "#0072b2", "Arrays that the program has"},
    {kHolderNames[1], "#009e73", "Gradients, and arrays inside optimizers, executors and predictors"},
    {kHolderNames[2], "#cc79a7", "Folded weights of compiled graphs"},
    {kHolderNames[3], "#d55e00", "Saved for a backward pass, by a recorded result that is still referred to"},
    {kHolderNames[4], "#e69f00", "Used only by work that is queued or running"},
    {"pool", "#aaa8", "Freed, and kept for reuse"},
}};

std::string Escaped(std::string_view text) {
  std::string safe;
  for (const char letter : text) {
    const bool is_markup = std::string_view("&<>\"'").find(letter) != std::string_view::npos;
    safe += is_markup ? Text({"&#", int{letter}, ";"}) : std::string(1, letter);
  }
  return safe;
}

int64_t BytesOf(const MemoryHistory::Sample& sample, size_t band) {
  return band < sample.live.size() ? sample.live.at(band) : sample.pooled;
}

// A box that the history's time runs across.
struct Plot {
  std::string X(double seconds) const { return Decimal(left + width * seconds / std::max(duration, 1e-9), 1); }
  std::string Y(int64_t bytes) const {
    return Decimal(top + height * (1 - static_cast<double>(bytes) / static_cast<double>(std::max<int64_t>(most, 1))),
                   1);
  }
  std::string Points(const MemoryHistory& history, const std::vector<int64_t>& bytes) const {
    std::string points;
    for (size_t time = 0; time < bytes.size(); ++time)
      points += Text({X(history.samples[time].seconds), ",", Y(bytes[time]), " "});
    return points;
  }

  double left;
  double top;
  double width;
  double height;
  double duration;
  int64_t most;
};

// The least bound that is a round number at each tick.
int64_t RoundBound(const std::vector<int64_t>& values) {
  const int64_t step = std::max<int64_t>(*std::max_element(values.begin(), values.end()) / kTicks, 1);
  const auto unit = static_cast<int64_t>(std::max<uint64_t>(std::bit_floor(static_cast<uint64_t>(step)) / 4, 1));
  return (step / unit + 1) * unit * kTicks;
}

std::string Chart(const char* title, const Plot& plot, const std::string& marks) {
  std::string svg = Text(
      {R"(<svg viewBox="0 0 960 )", Decimal(plot.height + 40, 0), R"(" role="img" aria-label=")", title, "\">", marks});
  for (int tick = 0; tick <= kTicks; ++tick) {
    const std::string y = plot.Y(plot.most / kTicks * tick);
    const double seconds = plot.duration / kTicks * tick;
    svg += Text({"<line x1=\"",
                 plot.X(0),
                 "\" x2=\"",
                 plot.X(plot.duration),
                 "\" y1=\"",
                 y,
                 "\" y2=\"",
                 y,
                 "\"/>",
                 R"(<text text-anchor="end" dx="-8" dy="4" x=")",
                 plot.X(0),
                 "\" y=\"",
                 y,
                 "\">",
                 RoundedBytes(plot.most / kTicks * tick),
                 "</text>",
                 R"(<text text-anchor="middle" dy="20" x=")",
                 plot.X(seconds),
                 "\" y=\"",
                 plot.Y(0),
                 "\">",
                 Decimal(seconds, plot.duration < 10 ? 2 : 0),
                 " s</text>"});
  }
  return svg + "</svg>\n";
}

std::string HoldersSection(const MemoryHistory& history) {
  std::vector<std::vector<int64_t>> tops;
  for (size_t band = 0; band < kBands.size(); ++band) {
    tops.push_back(tops.empty() ? std::vector<int64_t>(history.samples.size()) : tops.back());
    for (size_t time = 0; time < history.samples.size(); ++time)
      tops.back()[time] += BytesOf(history.samples[time], band);
  }
  const Plot plot{80, 10, 850, 260, history.samples.back().seconds, RoundBound(tops.back())};
  std::string areas;
  std::string legend = R"(<div><table><tr><th>Held by<th class="number">Now<th class="number">Most<th>Meaning)";
  for (size_t band = 0; band < kBands.size(); ++band) {
    const auto& [name, colour, meaning] = kBands.at(band);
    // Each lies behind those below it.
    areas.insert(
        0, Text({"<polygon fill=\"", colour, "\" points=\"", plot.Points(history, tops[band]), plot.X(plot.duration),
                 ",", plot.Y(0), " ", plot.X(0), ",", plot.Y(0), "\"><title>", name, "</title></polygon>"}));
    int64_t most = 0;
    for (const auto& sample : history.samples) most = std::max(most, BytesOf(sample, band));
    legend += Text({"\n<tr><td><i style=\"background:", colour, "\"></i>", name, "<td class=\"number\">",
                    RoundedBytes(BytesOf(history.samples.back(), band)), "<td class=\"number\">", RoundedBytes(most),
                    "<td>", meaning});
  }
  return "<h2>Memory over time</h2>\n" + Chart("Memory over time, by holder", plot, areas) + legend +
         "</table></div>\n";
}

std::string Line(const Plot& plot, const MemoryHistory& history, const std::vector<int64_t>& bytes) {
  return Text({"<polyline points=\"", plot.Points(history, bytes), "\"/>"});
}

std::string ProcessSection(const MemoryHistory& history) {
  std::vector<int64_t> resident;
  resident.reserve(history.samples.size());
  for (const auto& sample : history.samples) resident.push_back(sample.resident);
  const Plot plot{80, 10, 850, 110, history.samples.back().seconds, RoundBound(resident)};
  return "<h2>The whole process</h2>\n<p>Resident memory. If it grows and the chart above does not, the cause is "
         "outside Tenure's arrays.\n" +
         Chart("Resident memory over time", plot, Line(plot, history, resident));
}

constexpr const char* kColumns =
    R"(<div><table><tr><th>Site<th>Made by<th>Largest<th>Held by<th class="number">Count<th class="number">Bytes)";

std::string RowOf(const MemoryItem& item, const char* sign) {
  return Text({"\n<tr><td class=\"site\">", Escaped(SiteText(item)), "<td>", Escaped(item.operation), "<td>",
               Escaped(item.description), "<td>", kHolderNames.at(static_cast<size_t>(item.holder)),
               "<td class=\"number\">", sign, item.count, "<td class=\"number\">", sign, RoundedBytes(item.bytes)});
}

std::string GrowthSection(const MemoryHistory& history) {
  std::vector<MemoryHistory::Growth> growing = history.GrowingSites();
  std::string html = "<h2>Sites that grow</h2>\n";
  if (growing.empty()) return html + Text({"<p>None grew steadily over the ", history.samples.size(), " samples.\n"});
  html += Text({kColumns, "<th>Over time"});
  for (const auto& [increase, bytes] : std::span(growing).first(std::min(growing.size(), kMostRows))) {
    const Plot plot{1, 2, 98, 18, history.samples.back().seconds, *std::max_element(bytes.begin(), bytes.end())};
    html += RowOf(increase, "+") + R"(<td><svg width="100" height="22">)" + Line(plot, history, bytes) + "</svg>";
  }
  return html + "</table></div>\n";
}

std::string LiveSection(const MemorySnapshot& now) {
  const std::vector<MemoryItem> sites = now.BySite().items;
  std::string html = Text({"<h2>Live now</h2>\n<p>", now.handles(), " handles and ", RoundedBytes(now.bytes()),
                           ", from ", sites.size(), " sites.\n"});
  if (sites.empty()) return html;
  html += kColumns;
  for (const MemoryItem& item : std::span(sites).first(std::min(sites.size(), kMostRows))) html += RowOf(item, "");
  return html + "</table></div>\n";
}

}  // namespace

std::string HtmlReport(const MemorySnapshot& now, const MemoryHistory& history) {
  if (history.samples.size() < 2) {
    return Text({kHead, "<p>There is no history, and no site is known, because tracking was off. Set TENURE_TRACK=1.\n",
                 LiveSection(now), "</html>\n"});
  }
  return Text(
      {kHead, HoldersSection(history), GrowthSection(history), LiveSection(now), ProcessSection(history), "</html>\n"});
}

std::string TextReport(const MemorySnapshot& now, const MemoryHistory& history) {
  MemorySnapshot grown;
  for (const MemoryHistory::Growth& growth : history.GrowingSites()) grown.items.push_back(growth.increase);
  return Text({"Tenure has live ", now.AsTable(), grown.items.empty() ? "" : "What grew steadily: " + grown.AsTable()});
}

std::string Listing(const MemorySnapshot& snapshot) {
  constexpr std::string_view kEnd("\0", 1);
  std::string text;
  for (const MemoryItem& item : snapshot.items) {
    text += Text({item.site, kEnd, item.operation, kEnd, kHolderNames.at(static_cast<size_t>(item.holder)), kEnd,
                  item.description, kEnd, item.count, kEnd, item.bytes, kEnd, item.scope, kEnd, item.scope_site, kEnd});
  }
  return text;
}

}  // namespace tn
