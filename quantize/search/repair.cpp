#include "quantize/search/repair.h"

#include "quantize/search/widening.h"

namespace knap::quantize {
namespace {

// What a wanted limit is worth: this share of the frame, or else this many microseconds.
constexpr double kCheapShare = 0.25, kCheapTime = 500;
// And the time has to buy at least this share of the loss.
constexpr double kLeastGain = 0.2;
constexpr size_t kMostReturnsTried = 8, kUsualTrials = 12;

// Each build is run and estimated once.
class Builds {
 public:
  Builds(const RepairRequest& request, const Verdict& verdict, Log& log)
      : request_(request), log_(log) {
    verdicts_[request.layers] = verdict;
  }

  const Verdict& verdict_of(const LayerPrecisions& layers) {
    if (!verdicts_.contains(layers)) {
      log_.progress("trying repairs", std::min(verdicts_.size(), kUsualTrials - 1), kUsualTrials);
      verdicts_[layers] = request_.bench.judge(request_.graph, request_.scheme, layers);
    }
    return verdicts_[layers];
  }

  double time_of(const LayerPrecisions& layers) {
    if (!times_.contains(layers))
      times_[layers] = request_.bench.frame_time(request_.graph, request_.scheme, layers);
    return times_[layers];
  }

  bool meets(const LayerPrecisions& layers, double Limits::*limit) {
    const Verdict& verdict = verdict_of(layers);
    return request_.max_error ? verdict.worst_error().error <= *request_.max_error
                              : verdict.share_of(limit) <= allowance;
  }

  double allowance = 1;  // as a share of the limits

 private:
  const RepairRequest& request_;
  Log& log_;
  std::map<LayerPrecisions, Verdict> verdicts_;
  std::map<LayerPrecisions, double> times_;
};

// From one build towards a wider one, as far as is needed or cheap.
class Widener {
 public:
  Widener(const RepairRequest& request, Builds& builds, const std::vector<LayerHarm>& harms,
          const LayerPrecisions& narrow, const LayerPrecisions& wide)
      : request_(request),
        builds_(builds),
        harms_(harms),
        narrow_(narrow),
        wide_(wide),
        ways_(ways_to_widen(request.graph, harms, wide, request.bench.back_end.target)) {}

  LayerPrecisions run() {
    const LayerPrecisions chosen = moving(choose());
    const bool all_is_as_quick = chosen != narrow_ && !request_.max_error &&
                                 builds_.time_of(wide_) <= builds_.time_of(chosen);
    return all_is_as_quick && request_.bench.back_end.target.traits().has_npu ? wide_ : chosen;
  }

 private:
  using Test = FunctionRef<bool(const LayerNames&)>;

  LayerPrecisions moving(const LayerNames& names) const {
    LayerPrecisions layers = narrow_;
    for (const std::string& name : names) layers[name] = wide_.at(name);
    return layers;
  }

  double time_of(const LayerNames& names) { return builds_.time_of(moving(names)); }
  double loss_of(const LayerNames& names) {
    return builds_.verdict_of(moving(names)).share_of(&Limits::wanted);
  }

  // In `first`..`end`, or else `end`.
  size_t first_way(size_t first, size_t end, Test is_enough) const {
    const auto ways = std::span(ways_).subspan(first, end - first);
    if (ways.empty() || is_enough(ways[0])) return first;
    return first + (std::ranges::partition_point(
                        ways, [&](const LayerNames& way) { return !is_enough(way); }) -
                    ways.begin());
  }

  LayerNames choose() {
    const auto tolerable = [&](const LayerNames& way) {
      return builds_.meets(moving(way), &Limits::tolerable);
    };
    const size_t needed = first_way(0, ways_.size() - 1, tolerable);
    if (request_.max_error) return trimmed(ways_[needed], tolerable);
    const double budget =
        request_.quickest_time + std::max(kCheapShare * request_.quickest_time, kCheapTime);
    const size_t too_dear = first_way(needed, ways_.size(),
                                      [&](const LayerNames& way) { return time_of(way) > budget; });
    if (too_dear == needed) return trimmed(ways_[needed], tolerable);
    const auto is_wanted = [&](const LayerNames& way) {
      return builds_.meets(moving(way), &Limits::wanted) &&
             loss_of(way) <= (1 - kLeastGain) * loss_of({});
    };
    const size_t wanted = first_way(needed, too_dear, is_wanted);
    if (wanted < too_dear) return trimmed(ways_[wanted], is_wanted);
    return loss_of(ways_[too_dear - 1]) < (1 - kLeastGain) * loss_of(ways_[needed])
               ? ways_[too_dear - 1]
               : trimmed(ways_[needed], tolerable);
  }

  // The ways are coarse, so a stretch may do with half of its layers, or with none.
  LayerNames trimmed(LayerNames names, Test is_enough) {
    std::vector<std::span<const LayerHarm>> parts;
    const auto is_moved = [&](const LayerHarm& layer) { return names.contains(layer.name); };
    for (auto end = harms_.begin(); end != harms_.end();) {
      const auto first = std::find_if(end, harms_.end(), is_moved);
      end = std::find_if_not(first, harms_.end(), is_moved);
      if (first != end) parts.emplace_back(first, end);
    }
    std::ranges::stable_sort(parts, std::greater(), [](const auto& part) { return part.size(); });
    for (size_t i = 0, tried = 0; i < parts.size() && tried < kMostReturnsTried; ++i) {
      const std::span<const LayerHarm> part = parts[i];
      LayerNames fewer = names;
      for (const LayerHarm& layer : part) fewer.erase(layer.name);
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

  const RepairRequest& request_;
  Builds& builds_;
  const std::vector<LayerHarm>& harms_;  // of the layers that may move, in running order
  const LayerPrecisions &narrow_, &wide_;
  std::vector<LayerNames> ways_;
};

[[noreturn]] void refuse(double max_error, const OutputError& left) {
  fail(KNAP_ERROR_MODEL, "--max-error ", rounded_text(max_error),
       " cannot be met: with every layer that may move out of INT8, ", left.part,
       " still has an error of ", rounded_text(left.error), " with ", left.sample,
       "; allow more, or use --precision fp32");
}

}  // namespace

LayerPrecisions repair(const RepairRequest& request, const Verdict& verdict, Log& log) {
  Builds builds(request, verdict, log);
  if (builds.meets(request.layers, &Limits::wanted)) return request.layers;
  const Target& target = request.bench.back_end.target;
  std::vector<std::string> movable = layer_names(request.graph);
  std::erase_if(movable, [&](const std::string& name) {
    return request.layers.at(name) != Precision::kInt8 || request.fixed.contains(name);
  });
  LayerPrecisions halves = request.layers, floats = request.layers;
  const LayerPrecisions safe = wide_precisions(request.graph, target, request.data, log);
  for (const std::string& name : movable) {
    halves[name] = safe.at(name);
    floats[name] = Precision::kFp32;
  }
  const bool falls_short = !builds.meets(halves, &Limits::tolerable);
  const bool needs_floats = falls_short && builds.meets(floats, &Limits::tolerable);
  if (falls_short && !needs_floats) {
    if (request.max_error) refuse(*request.max_error, builds.verdict_of(floats).worst_error());
    // No choice does much better, as where rows change places inside a model.
    builds.allowance = 1.2 * builds.verdict_of(halves).share_of(&Limits::tolerable);
  }
  if (movable.empty()) return request.layers;

  const std::vector<LayerHarm> harms =
      measure_harms(request.graph, request.scheme, movable, request.bench, 1, log);
  LayerPrecisions chosen =
      Widener(request, builds, harms, request.layers, needs_floats ? floats : halves).run();
  if (needs_floats) {
    // What INT8 harms most, FP16 does too.
    const LayerPrecisions among_halves = Widener(request, builds, harms, halves, floats).run();
    if (builds.time_of(among_halves) < builds.time_of(chosen)) chosen = among_halves;
  }
  log.progress("trying repairs", kUsualTrials, kUsualTrials);
  for (const std::string& name : movable) {
    if (target.traits().has_fp16 && chosen[name] == Precision::kFp32 &&
        safe.at(name) == Precision::kFp32)
      note_overflow(name, log);
  }
  return chosen;
}

}  // namespace knap::quantize
