#include "quantize/search/repair.h"

#include <ranges>

#include "compiler/text.h"
#include "quantize/search/widening.h"

namespace knap::quantize {
namespace {

// What a wanted limit is worth: this share of the frame, or else this many microseconds.
constexpr double kCheapShare = 0.25, kCheapTime = 500;
// And the time has to buy at least this share of the loss.
constexpr double kLeastGain = 0.2;
// FP32 leaves the NPU, so FP16 has to miss the tolerable limit by this factor.
constexpr double kFarInFp16 = 2;
constexpr size_t kMostReturnsTried = 8;

class Repairer {
 public:
  Repairer(const RepairRequest& request, const Verdict& verdict, Log& log)
      : request_(request), log_(log) {
    verdicts_[{}] = verdict;
    for (const std::string& name : layer_names(request.graph)) {
      if (request.layers.at(name) == Precision::kInt8 && !request.fixed.contains(name))
        movable_.push_back(name);
    }
  }

  LayerPrecisions run() {
    if (meets({}, &Limits::wanted)) return request_.layers;
    const LayerNames all(movable_.begin(), movable_.end());
    choose_wide_precisions(all);
    if (request_.max_error && !meets(all, &Limits::wanted)) refuse(verdict_of(all).worst_error());
    if (all.empty()) return request_.layers;
    // No choice does better than that, as where rows change places inside a model.
    floor_ =
        request_.max_error ? 1 : std::max(1.0, 1.5 * verdict_of(all).share_of(&Limits::tolerable));
    const Target& target = request_.bench.back_end.target;
    const std::vector<LayerHarm> harms =
        measure_harms(request_.graph, request_.scheme, movable_, request_.bench, 1, log_);
    ways_ = ways_to_widen(request_.graph, harms, wide_, target);
    LayerNames chosen = choose();
    if (!chosen.empty() && time_of(all) <= time_of(chosen) && target.traits().has_npu &&
        !request_.max_error)
      chosen = all;
    report(chosen);
    return moving(chosen);
  }

 private:
  LayerPrecisions moving(const LayerNames& names) const {
    LayerPrecisions layers = request_.layers;
    for (const std::string& name : names) layers[name] = wide_.at(name);
    return layers;
  }

  const Verdict& verdict_of(const LayerNames& names) {
    if (!verdicts_.contains(names)) {
      log_.progress("trying repairs", std::min(verdicts_.size(), kUsualTrials - 1), kUsualTrials);
      verdicts_[names] = request_.bench.judge(request_.graph, request_.scheme, moving(names));
    }
    return verdicts_[names];
  }

  double time_of(const LayerNames& names) {
    if (!times_.contains(names))
      times_[names] = request_.bench.frame_time(request_.graph, request_.scheme, moving(names));
    return times_[names];
  }

  bool meets(const LayerNames& names, double Limits::*limit) {
    const Verdict& verdict = verdict_of(names);
    return request_.max_error ? verdict.worst_error().error <= *request_.max_error
                              : verdict.share_of(limit) <= floor_;
  }

  // FP16, unless that is out of range or too coarse as well.
  void choose_wide_precisions(const LayerNames& all) {
    const bool has_fp16 = request_.bench.back_end.target.traits().has_fp16;
    if (!all.empty())
      wide_ = safe_ =
          wide_precisions(request_.graph, request_.bench.back_end.target, request_.data, log_);
    if (!has_fp16 || all.empty() ||
        (request_.max_error ? meets(all, &Limits::wanted)
                            : verdict_of(all).share_of(&Limits::tolerable) < kFarInFp16))
      return;
    const Verdict in_halves = std::move(verdicts_.extract(all).mapped());
    for (auto& entry : wide_) entry.second = Precision::kFp32;
    if (meets(all, &Limits::tolerable) || request_.max_error) return;
    wide_ = safe_;
    verdicts_[all] = in_halves;
  }

  [[noreturn]] void refuse(const OutputError& left) const {
    fail(KNAP_ERROR_MODEL, "--max-error ", rounded_text(request_.max_error.value_or(0)),
         " cannot be met: with every layer that may move out of INT8, ", left.part,
         " still has an error of ", rounded_text(left.error), " with ", left.sample,
         "; allow more, or use --precision fp32");
  }

  // In `first`..`end`, or else `end`.
  size_t first_way(size_t first, size_t end, FunctionRef<bool(const LayerNames&)> is_enough) const {
    const auto ways = std::span(ways_).subspan(first, end - first);
    if (ways.empty() || is_enough(ways[0])) return first;
    return first + (std::ranges::partition_point(
                        ways, [&](const LayerNames& way) { return !is_enough(way); }) -
                    ways.begin());
  }

  LayerNames choose() {
    const auto tolerable = [&](const LayerNames& way) { return meets(way, &Limits::tolerable); };
    const size_t needed = first_way(0, ways_.size() - 1, tolerable);
    if (request_.max_error) return trimmed(ways_[needed], tolerable);
    const double budget =
        request_.quickest_time + std::max(kCheapShare * request_.quickest_time, kCheapTime);
    const size_t too_dear = first_way(needed, ways_.size(),
                                      [&](const LayerNames& way) { return time_of(way) > budget; });
    if (too_dear == needed) return trimmed(ways_[needed], tolerable);
    const auto loss = [&](const LayerNames& way) {
      return verdict_of(way).share_of(&Limits::wanted);
    };
    const double worth_it = (1 - kLeastGain) * loss(ways_[needed]);
    const auto is_wanted = [&](const LayerNames& way) {
      return meets(way, &Limits::wanted) && loss(way) <= (1 - kLeastGain) * loss({});
    };
    const size_t wanted = first_way(needed, too_dear, is_wanted);
    if (wanted < too_dear) return trimmed(ways_[wanted], is_wanted);
    return loss(ways_[too_dear - 1]) < worth_it ? ways_[too_dear - 1]
                                                : trimmed(ways_[needed], tolerable);
  }

  // The ways are coarse, so a stretch may do with half of its layers, or with none.
  LayerNames trimmed(LayerNames names, FunctionRef<bool(const LayerNames&)> is_enough) {
    std::vector<std::span<const std::string>> parts;
    const auto is_moved = [&](const std::string& name) { return names.contains(name); };
    for (auto end = movable_.begin(); end != movable_.end();) {
      const auto first = std::find_if(end, movable_.end(), is_moved);
      end = std::find_if_not(first, movable_.end(), is_moved);
      if (first != end) parts.emplace_back(first, end);
    }
    std::ranges::stable_sort(parts, std::greater(), [](const auto& part) { return part.size(); });
    for (size_t i = 0, tried = 0; i < parts.size() && tried < kMostReturnsTried; ++i) {
      const std::span<const std::string> part = parts[i];
      LayerNames fewer = names;
      for (const std::string& name : part) fewer.erase(name);
      tried += fewer.empty() ? 0 : 1;
      if (!fewer.empty() && (request_.max_error || time_of(fewer) < time_of(names)) &&
          is_enough(fewer)) {
        names = fewer;
      } else if (part.size() > 1) {
        parts.push_back(part.subspan(part.size() / 2));
        parts.push_back(part.first(part.size() / 2));
      }
    }
    return names;
  }

  void report(const LayerNames& chosen) {
    log_.progress("trying repairs", kUsualTrials, kUsualTrials);
    for (const std::string& name : movable_) {
      if (chosen.contains(name) && safe_.at(name) == Precision::kFp32 &&
          request_.bench.back_end.target.traits().has_fp16)
        note_overflow(name, log_);
    }
  }

  static constexpr size_t kUsualTrials = 12;

  const RepairRequest& request_;
  Log& log_;
  std::vector<std::string> movable_;  // in running order
  LayerPrecisions safe_, wide_;
  double floor_ = 1;
  std::vector<LayerNames> ways_;
  std::map<LayerNames, Verdict> verdicts_;
  std::map<LayerNames, double> times_;
};

}  // namespace

LayerPrecisions repair(const RepairRequest& request, const Verdict& verdict, Log& log) {
  return Repairer(request, verdict, log).run();
}

}  // namespace knap::quantize
