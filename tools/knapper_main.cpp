// The `knapper` command line.
#include <cmath>

#include "quantize/search/layer_precision.h"
#include "tools/analyze/analyze.h"
#include "tools/common/console.h"
#include "tools/common/parse.h"
#include "tools/compile/compile.h"
#include "tools/compile/kernel_flags.h"
#include "tools/inspect/inspect.h"
#include "tools/operators/operator_page.h"
#include "tools/replay/replay.h"
#include "tools/simplify/simplify.h"

namespace knap::tools {
namespace {

template <class Choice, class Target>
void add_choice(CLI::App& app, const std::string& flag, Target& target,
                const std::map<std::string, Choice>& choices, const std::string& help) {
  app.add_option_function<std::string>(
         flag, [&target, choices](const std::string& name) { target = choices.at(name); }, help)
      ->transform(CLI::IsMember(choices, CLI::ignore_case))
      ->type_name("");
}

void add_numbers(CLI::App& app, const std::string& flag, std::vector<float>& target,
                 const std::string& help) {
  const auto parse = [&target, flag](const std::string& text) {
    for (const double number : parse_numbers(flag, text))
      target.push_back(static_cast<float>(number));
    if (target.empty()) throw UsageError(flag + " needs at least one number");
  };
  app.add_option_function<std::string>(flag, parse, help)->type_name("A,B,C");
}

// Each use of the flag is one value, whatever brackets or commas it holds.
void add_repeated(CLI::App& app, const std::string& flag, const std::string& form,
                  const std::string& help, const std::function<void(const std::string&)>& take) {
  app.add_option_function<std::string>(flag, take, help)->type_name(form)->trigger_on_parse();
}

// A flag with one value for each name, written NAME=VALUE.
template <class Value, class Parse>
void add_by_name(CLI::App& app, const std::string& flag, const std::string& form,
                 const std::string& help, std::map<std::string, Value>& values, Parse parse) {
  add_repeated(
      app, flag, form, help + "; repeatable", [&values, flag, parse](const std::string& text) {
        const auto [name, value] = split_assignment(text);
        if (values.emplace(name, parse(value, text)).second) return;
        throw UsageError(flag + " is given twice " +
                         (name.empty() ? "without a name" : "for '" + name + "'") + "; keep one");
      });
}

void add_shapes_flag(CLI::App& app, CompileOptions& options) {
  add_repeated(app, "--input-shape", "NAME=1x3x640x640",
               "Fix an input's shape; repeat it for a name to put several sizes in one file",
               [&options](const std::string& text) {
                 const auto [name, value] = split_assignment(text);
                 const Shape shape = parse_shape("--input-shape", value);
                 if (!options.import.input_shapes.emplace(name, shape).second)
                   options.more_shapes[name].push_back(shape);
               });
}

void add_import_flags(CLI::App& app, import::Options& options) {
  add_by_name(app, "--input-value", "NAME=1,2|FILE.npy", "Make an input a constant",
              options.input_values,
              [](const std::string& value, const std::string&) { return value; });
  add_repeated(app, "--output", "NAME", "Cut the graph at this tensor; repeatable",
               [&options](const std::string& name) { options.outputs.push_back(name); });
  add_repeated(app, "--functions", "FILE.onnx",
               "Take operators from the functions of this model; repeatable",
               [&options](const std::string& path) {
                 options.user_operators.function_files.push_back(path);
               });
  add_by_name(app, "--kernel", "DOMAIN.OP=1x8x4,input0:int32",
              "Leave an operator or a node to a C kernel with these outputs",
              options.user_operators.kernels, parse_kernel_outputs);
}

void add_precision_flags(CLI::App& app, CompileOptions& options) {
  add_by_name(
      app, "--layer-precision", "NAME=int8|fp16|fp32", "Set one convolution's precision",
      options.layer_precisions, [](const std::string& value, const std::string& text) {
        const auto precision = quantize::precision_named(CLI::detail::to_lower(value));
        if (value == text || !precision)
          throw UsageError("--layer-precision needs NAME=int8, NAME=fp16 or NAME=fp32, not '" +
                           text + "'");
        return *precision;
      });
  const auto set_max_error = [&options](const std::string& text) {
    const auto numbers = parse_numbers("--max-error", text);
    if (numbers.size() != 1 || !std::isfinite(numbers[0]) || numbers[0] <= 0)
      throw UsageError("--max-error needs one number above 0, such as 0.05 for 5%");
    options.max_error = numbers[0];
  };
  app.add_option_function<std::string>(
         "--max-error", set_max_error,
         "Repair until every output is this close to float, in place of the usual limits")
      ->type_name("0.05");
  app.add_flag("--pure-int8", options.pure_int8,
               "No repair: every layer that can be INT8 is, whatever the loss")
      ->excludes("--max-error");
  app.add_option("--save-ranges", options.save_ranges,
                 "Write the ranges and precisions, for editing")
      ->type_name("FILE.yaml");
  app.add_option("--load-ranges", options.load_ranges, "Use such a file instead of calibrating")
      ->type_name("FILE.yaml")
      ->excludes("--ranges", "--quick");
}

void add_compile_flags(CLI::App& app, CompileOptions& options) {
  app.add_option("model", options.model,
                 "The ONNX file, or an rknn_convert YAML file that names one")
      ->required()
      ->type_name("MODEL.onnx|CONFIG.yml");
  app.add_option("--target", options.target, "What to compile for (default " + options.target + ")")
      ->transform(parse_target)
      ->type_name(targets::target_names("|"));
  app.add_flag("--proven-only", options.proven_only,
               "Use only NPU forms that others have run on a board");
  app.add_option("--cores", options.cores,
                 "Share each frame between this many NPU cores (default 1)")
      ->check(CLI::PositiveNumber.description(""))
      ->type_name("N");
  add_choice<Precision>(
      app, "--precision", options.precision,
      {{"int8", Precision::kInt8}, {"fp16", Precision::kFp16}, {"fp32", Precision::kFp32}},
      "Default: int8 with --calibration, else fp16 for an NPU and fp32 for cpu");
  app.add_option("--calibration", options.calibration, "Pictures or .npy files like the real input")
      ->type_name("DIR|LIST.txt");
  app.add_flag("--all-samples", options.all_samples,
               "Calibrate on every sample, even one that is far from the rest");
  using quantize::RangeMethod;
  add_choice<RangeMethod>(app, "--ranges", options.ranges,
                          {{"minmax", RangeMethod::kMinMax},
                           {"percentile", RangeMethod::kPercentile},
                           {"kl", RangeMethod::kKl},
                           {"mse", RangeMethod::kMse}},
                          "How INT8 ranges are chosen (default mse)");
  app.add_flag("--quick", options.quick,
               "Min/max ranges and plain rounding: quicker, and less accurate")
      ->excludes("--ranges");
  add_precision_flags(app, options);
  add_numbers(app, "--mean", options.image.mean,
              "Take uint8 NHWC pixels, and subtract this inside the model");
  add_numbers(app, "--std", options.image.deviation,
              "Take uint8 NHWC pixels, and divide by this inside the model");
  add_choice<fb::Color>(
      app, "--color", options.image.color,
      {{"rgb", fb::Color::Rgb}, {"bgr", fb::Color::Bgr}, {"gray", fb::Color::Gray}},
      "The channel order that the model expects (default rgb)");
  add_choice<fb::Fit>(app, "--resize", options.image.fit,
                      {{"letterbox", fb::Fit::Letterbox}, {"stretch", fb::Fit::Stretch}},
                      "How pictures are fitted to the input (default stretch)");
  add_shapes_flag(app, options);
  add_import_flags(app, options.import);
  add_repeated(app, "--kernel-library", "FILE.so",
               "Load the C kernels, for calibration and analysis; repeatable", load_kernel_library);
  app.add_option("--seed", options.import.seed, "Pick the noise of random operators (default 0)")
      ->type_name("N");
}

// An unset variable in a script leaves an empty word.
std::string is_given(const std::string& path) {
  return path.empty() ? "it needs a file's name" : "";
}

FlagGiven flags_of(const CLI::App& command) {
  return [&command](const std::string& flag) { return command.count(flag) > 0; };
}

int run(int argc, char** argv) {
  CLI::App app("Compiles ONNX models for Rockchip NPUs and CPUs.", "knapper");
  app.require_subcommand(1);
  CompileOptions options;
  std::string output;
  bool json = false;
  bool dump_ir = false;

  CLI::App& compile = *app.add_subcommand("compile", "Turn an ONNX model into a .knap file");
  compile.add_option("-o", output, "The file to write")
      ->required()
      ->check(is_given)
      ->type_name("OUT.knap");
  add_compile_flags(compile, options);
  compile.add_flag("--no-optimize", options.no_optimize)->group("");
  compile.add_flag("--dump-ir", dump_ir, "Print the graph after each stage, for debugging");
  compile.callback([&] { compile_command(options, flags_of(compile), output, dump_ir); });

  CLI::App& analyze = *app.add_subcommand("analyze", "Show which layers lose accuracy");
  add_compile_flags(analyze, options);
  AnalyzeOptions analysis{.words = {argv + std::min(argc, 2), argv + argc}};
  analyze
      .add_option("--samples", analysis.samples,
                  "How many calibration samples to measure on (default 4)")
      ->type_name("N")
      ->check(CLI::Range(1, 1'000'000).description(""));
  analyze.add_flag("--json", analysis.json, "Print JSON");
  analyze.add_option("--html", analysis.html, "Also write a page with charts")->type_name("FILE");
  analyze.callback([&] { analyze_command(options, flags_of(analyze), analysis); });

  CLI::App& simplify =
      *app.add_subcommand("simplify", "Write an ONNX file with static shapes and folded constants");
  simplify.add_option("model", options.model, "The ONNX file")->required()->type_name("IN.onnx");
  simplify.add_option("-o", output, "The file to write")
      ->required()
      ->check(is_given)
      ->type_name("OUT.onnx");
  add_by_name(simplify, "--input-shape", "NAME=1x3x640x640", "Fix an input's shape",
              options.import.input_shapes, [](const std::string& shape, const std::string&) {
                return parse_shape("--input-shape", shape);
              });
  add_import_flags(simplify, options.import);
  simplify.callback([&] { simplify_command(options, output); });

  CLI::App& inspect = *app.add_subcommand("inspect", "Show what a model holds");
  inspect.add_option("file", options.model, "An .onnx or a .knap file")
      ->required()
      ->type_name("FILE");
  bool words = false;
  inspect.add_flag("--words", words, "Disassemble the NPU's command words")
      ->excludes(inspect.add_flag("--json", json, "Print JSON"));
  inspect.callback([&] { inspect_command(options.model, json, words); });

  ReplayOptions job;
  CLI::App& replay = *app.add_subcommand("replay", "Run a folder of NPU commands on the simulator");
  replay.add_option("job", job.folder, "A folder with a job.json")
      ->required()
      ->type_name("JOB_DIR");
  replay.add_option("-o", output, "The file for the job's output")
      ->required()
      ->type_name("OUT.bin");
  add_choice<bool>(replay, "--ties", job.simulator.ties_always_away,
                   {{"even", false}, {"away", true}},
                   "Which reported tie rule the output converter follows (default even)");
  replay.add_flag("--strict", job.simulator.strict, "Refuse a task that would get a warning");
  replay.add_flag("--check", job.check, "Fail unless the output is the job's expected one");
  replay.callback([&] { replay_command(job, output); });

  app.add_subcommand("operators", "List the ONNX operators that compile, as Markdown")
      ->callback([] { print_result(operator_page()); });

  return parse_and_run(app, argc, argv);
}

}  // namespace
}  // namespace knap::tools

int main(int argc, char** argv) {
  return knap::tools::run_command([&] { return knap::tools::run(argc, argv); });
}
