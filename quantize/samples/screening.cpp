// Samples are compared by their peaks, as ranges hold zero: a factor, an offset and a single huge
// element all show there. What makes it hard is that darkness and silence are honest.
#include "quantize/samples/screening.h"

#include <cmath>

#include "compiler/text.h"
#include "quantize/analysis/trial.h"
#include "quantize/samples/sample_order.h"

namespace knap::quantize {
namespace {

// A range this many times too wide costs three of the eight bits.
constexpr double kFar = 8;
// Between two kinds of sample.
constexpr double kApart = 32;
// With fewer samples, it takes twice as much to be far.
constexpr size_t kEnoughToCompare = 10;
// However much the others vary, this is far. A sample this far below the largest is faint.
constexpr double kVeryFar = 64;
// Below these, samples may be silence among real numbers, or darkness among whole ones.
constexpr double kSilentPeak = 0.05;
constexpr double kDarkPeak = 32;
constexpr size_t kFilesNamed = 5;

struct Entry : Extent {
  size_t sample;
  std::string file;
};
// By falling peak.
using Group = std::span<const Entry>;

double middle_peak(Group group) { return group[group.size() / 2].peak; }
bool is_whole(Group group) { return std::ranges::all_of(group, &Entry::whole); }
bool is_tight(Group group) { return group.front().peak <= 4 * group.back().peak; }

// As sound and pixels are at their loudest.
bool is_full_scale(const Entry& entry) { return entry.peak <= (entry.whole ? 255 : 1); }

// The usual mistake is pixels of 0..255 among those of 0..1.
bool is_near_255(double ratio, double slack) { return ratio > 255 / slack && ratio < 255 * slack; }

std::string files_of(Group group) {
  std::vector<std::string> files;
  for (const Entry& entry : group.first(std::min(group.size(), kFilesNamed)))
    files.push_back(entry.file);
  return joined(files, ", ") + (group.size() > kFilesNamed
                                    ? join_text(" and ", group.size() - kFilesNamed, " more")
                                    : "");
}

struct Verdicts {
  std::set<size_t> aside, faint;
};

class InputScreen {
 public:
  InputScreen(std::string input, Verdicts& verdicts, Log& log)
      : input_(std::move(input)), verdicts_(verdicts), log_(log) {}

  void run(Group all) {
    const size_t few = std::max<size_t>(all.size() / 5, all.size() >= 3 ? 1 : 0);
    const size_t large = count_large(all, few);
    const Group rest = all.subspan(large);
    if (large > 0) judge_large(all.first(large), rest);
    size_t split = 0;
    double gap = kApart;
    for (size_t i = 1; i < rest.size(); ++i) {
      if (rest[i - 1].peak < gap * rest[i].peak) continue;
      gap = rest[i - 1].peak / rest[i].peak;
      split = i;
    }
    if (split > 0) judge_split(rest.first(split), rest.subspan(split), few);
  }

 private:
  // The more the next largest differ among themselves, the further a sample may go.
  static size_t count_large(Group all, size_t few) {
    if (few == 0) return 0;
    const double usual = all[few].peak;
    const double far = std::clamp(kFar * usual / all[2 * few].peak,
                                  all.size() < kEnoughToCompare ? 2 * kFar : kFar, kVeryFar);
    return std::ranges::count_if(all, [&](const Entry& entry) { return entry.peak > far * usual; });
  }

  void judge_large(Group large, Group rest) {
    const bool by_255 = is_near_255(middle_peak(large) / middle_peak(rest), 1.3) &&
                        large.size() <= std::max<size_t>(rest.size() / 5, 1);
    // The only sound among silence, or the only daylight among nights, is what the ranges need.
    size_t wrong = 0;
    while (wrong < large.size() &&
           (by_255 || !is_full_scale(large[wrong]) || (large[wrong].peak > 1 && !is_whole(rest))))
      ++wrong;
    for (const Entry& entry : large.first(wrong)) set_aside(entry, rest);
    if (wrong < large.size()) warn_of(large.subspan(wrong), rest);
  }

  void judge_split(Group large, Group small, size_t few) {
    const double ratio = middle_peak(large) / middle_peak(small);
    const bool dark = is_whole(large) && is_whole(small) && small.front().peak <= kDarkPeak;
    const bool quiet = large.front().peak <= 1;
    if (small.size() <= few) {
      // These harm no range, so only what looks like the usual mistake is named.
      if (dark || !is_near_255(ratio, 2)) return;
      for (const Entry& entry : small) set_aside(entry, large);
      return;
    }
    const bool honest = dark || quiet || small.front().peak < kSilentPeak;
    if ((is_near_255(ratio, 1.6) && !dark && !quiet) ||
        (!honest && ratio > kVeryFar && is_tight(large) && is_tight(small))) {
      fail(KNAP_ERROR_MODEL, two_sizes(large, small),
           "; save all in the units that the model takes, or add --all-samples if both are real");
    }
    if (!honest || small.size() > large.size()) warn_of(large, small);
    if (!honest) return;
    for (const Entry& entry : small) verdicts_.faint.insert(entry.sample);
  }

  void set_aside(const Entry& entry, Group others) {
    verdicts_.aside.insert(entry.sample);
    log_.warn(join_text(entry.file, ": set aside, as it reaches ", rounded_text(entry.peak),
                        " in input '", input_, "' where most samples reach about ",
                        rounded_text(middle_peak(others)),
                        "; mend it, or add --all-samples if real inputs are like it"));
  }

  void warn_of(Group large, Group small) {
    log_.warn(two_sizes(large, small) +
              "; the large ones set the ranges, so take them out unless real inputs are like them");
  }

  std::string two_sizes(Group large, Group small) const {
    return join_text("the samples for input '", input_, "' are of two sizes: ", large.size(),
                     " reach about ", rounded_text(middle_peak(large)), " (", files_of(large),
                     ") and ", small.size(), " about ", rounded_text(middle_peak(small)), " (",
                     files_of(small), ")");
  }

  std::string input_;
  Verdicts& verdicts_;
  Log& log_;
};

// Blank samples say nothing of the usual size, unless they are larger.
std::vector<Entry> comparable(std::vector<Entry> entries) {
  std::ranges::stable_sort(entries, std::greater(), &Entry::peak);
  std::vector<Entry> lively = entries;
  std::erase_if(lively, [](const Entry& entry) { return entry.spread == 0; });
  if (lively.empty()) return {};
  std::erase_if(entries, [&](const Entry& entry) {
    return entry.spread == 0 && entry.peak <= middle_peak(lively);
  });
  return entries;
}

// An error relative to the result of a blank or faint sample would mean nothing.
void find_faint(Group kept, std::set<size_t>& faint) {
  std::vector<double> spreads;
  for (const Entry& entry : kept) {
    if (entry.spread > 0) spreads.push_back(entry.spread);
  }
  if (spreads.empty()) return;
  std::ranges::sort(spreads);
  // Without a full scale to go by, a small half may be the right one.
  const double least = std::ranges::all_of(kept, &is_full_scale)
                           ? std::max(spreads[spreads.size() / 2] / kFar, spreads.back() / kVeryFar)
                           : spreads[(spreads.size() - 1) / 2] / kFar;
  for (const Entry& entry : kept) {
    if (entry.spread < least) faint.insert(entry.sample);
  }
}

std::vector<Entry> entries_for(const std::vector<Sample>& samples, size_t input) {
  std::vector<Entry> entries;
  for (const Sample& sample : samples)
    entries.push_back({sample.extents[input], entries.size(), sample.files[input]});
  return entries;
}

// Ordered by the octave of their size, so that an even spread takes small and large ones.
SampleList measured_among(const std::vector<Sample>& samples, const Verdicts& verdicts) {
  std::multimap<int, const Sample*> by_size;
  for (size_t i = 0; i < samples.size(); ++i) {
    if (verdicts.aside.contains(i) || verdicts.faint.contains(i)) continue;
    by_size.emplace(static_cast<int>(std::floor((size_of(samples[i].extents) - 1) / 4.0)),
                    &samples[i]);
  }
  SampleList measured;
  for (const auto& [octaves, sample] : by_size) measured.push_back(sample->files);
  return measured;
}

}  // namespace

Calibration screened_samples(const std::string& path, const ir::Graph& graph,
                             const import::ImageOptions& options, bool keep_all, Log& log) {
  Calibration data{{}, options};
  const std::vector<Sample> samples = survey_samples(path, graph, data, log);
  Verdicts verdicts;
  for (size_t i = 0; i < graph.inputs().size() && !keep_all; ++i) {
    const ir::Port& port = graph.inputs()[i];
    const std::vector<Entry> entries = entries_for(samples, i);
    // Pixels cannot leave their range.
    if (is_float(graph[port.value].type) && std::ranges::any_of(entries, &is_npy, &Entry::file))
      InputScreen(port.name, verdicts, log).run(comparable(entries));
  }
  for (size_t i = 0; i < graph.inputs().size(); ++i) {
    std::vector<Entry> kept = entries_for(samples, i);
    std::erase_if(kept, [&](const Entry& entry) { return verdicts.aside.contains(entry.sample); });
    find_faint(kept, verdicts.faint);
  }
  data.measured = measured_among(samples, verdicts);
  for (size_t i = 0; i < samples.size(); ++i) {
    if (!verdicts.aside.contains(i)) data.samples.push_back(samples[i].files);
  }
  require(!data.samples.empty(), "--calibration ", path,
          ": every sample is far from the rest in some input; mend them, or add --all-samples");
  fill_batches(data, graph);
  return data;
}

void hold_back(Calibration& data) {
  constexpr size_t kFewest = 8, kShare = 4, kMost = 16;
  // A list may name a sample twice.
  SampleList all;
  for (const auto& files : data.measured.empty() ? data.samples : data.measured) {
    if (all.empty() || files != all.back()) all.push_back(files);
  }
  const size_t count = all.size() < kFewest ? 0 : std::min(all.size() / kShare, kMost);
  for (size_t i = 0; i < count; ++i)
    data.held_back.push_back(all[(2 * i + 1) * all.size() / (2 * count)]);
}

SampleList samples_to_measure(const Calibration& data, size_t count) {
  const SampleList& all = data.measured.empty() ? data.samples : data.measured;
  count = std::min(count, all.size());
  SampleList chosen;
  for (size_t i = 0; i < count; ++i) chosen.push_back(all[i * all.size() / count]);
  return chosen;
}

}  // namespace knap::quantize
