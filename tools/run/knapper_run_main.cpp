// The `knapper-run` command line.
#include "tools/common/parse.h"
#include "tools/run/doctor.h"
#include "tools/run/run_model.h"

namespace knap::tools {
namespace {

CLI::Option* add_frame_flags(CLI::App& app, FrameOptions& frame) {
  CLI::Option* file = app.add_option("--frame", frame.file,
                                     "The raw bytes of a camera's frame, in place of the .npy file")
                          ->type_name("FILE");
  file->needs(app.add_option("--frame-format", frame.format, "The frame's format")
                  ->transform(CLI::IsMember(frame_format_names(), CLI::ignore_case))
                  ->type_name("")
                  ->needs(file));
  file->needs(app.add_option("--frame-size", frame.size, "The frame's size in pixels")
                  ->type_name("WxH")
                  ->needs(file));
  app.add_option("--frame-stride", frame.stride, "From row to row (default: dense)")
      ->check(CLI::PositiveNumber.description(""))
      ->type_name("BYTES")
      ->needs(file);
  app.add_option("--crop", frame.crop, "Use only this part of the frame")
      ->type_name("X,Y,W,H")
      ->needs(file);
  app.add_flag("--bt709", frame.is_bt709, "The frame's colours are BT.709's, not BT.601's")
      ->needs(file);
  app.add_flag("--full-range", frame.is_full_range,
               "The frame's luma runs from 0 to 255, not from 16 to 235")
      ->needs(file);
  return file;
}

int run(int argc, char** argv) {
  CLI::App app("Runs a .knap file on .npy inputs, or times it.", "knapper-run");
  RunOptions options;
  CLI::Option* model =
      app.add_option("model", options.model, "The compiled model")->type_name("MODEL.knap");
  CLI::Option* inputs =
      app.add_option("inputs", options.inputs,
                     "One file for each input, in the model's order; their shapes pick the plan")
          ->type_name("INPUT.npy");
  add_frame_flags(app, options.frame)->excludes(inputs);
  app.add_option("-o", options.output_folder,
                 "Where to write output_0.npy and the rest (default: here)")
      ->type_name("DIR");
  app.add_option("--device", options.device,
                 "auto (default): the NPU where it works, else the CPU; npu: fail instead; sim: "
                 "the simulator")
      ->check(CLI::IsMember({"auto", "npu", "cpu", "sim"}).description(""))
      ->type_name("auto|npu|cpu|sim");
  app.add_flag("--skip-npu-check", options.skip_npu_check,
               "Do not compare the NPU with the CPU at load");
  app.add_option("--dump-jobs", options.jobs_folder,
                 "Write each NPU layer as a folder for 'knapper replay'")
      ->type_name("DIR");
  app.add_option("--threads", options.threads, "CPU threads (default: one for each big core)")
      ->check(CLI::Range(1, 256));
  app.add_option("--core-mask", options.core_mask,
                 "The NPU cores to use, a bit each (default: any)")
      ->type_name("MASK");
  app.add_option("--bench", options.bench_runs,
                 "Time this many runs; makes up inputs if none are given")
      ->check(CLI::Range(1, 100'000'000));
  app.add_flag("--profile", options.profile, "Time each layer");
  app.add_flag("--json", options.json, "Print JSON");
  bool selftest = false;
  app.add_flag("--selftest", selftest,
               "Without a model: try each feature of the NPU, and print a report")
      ->excludes(model);
  std::string chip;
  app.add_option("--chip", chip, "With --selftest --device sim: the chip to simulate")
      ->needs("--selftest");
  bool doctor = false;
  app.add_flag(
         "--doctor", doctor,
         "Without a model: name the chip, its driver and the right --target, and say what to fix")
      ->excludes(model, "--selftest");
  app.callback([&] {
    if (doctor) return run_doctor(options.json);
    if (selftest) return run_selftest(options.device, chip);
    if (options.model.empty()) throw CLI::RequiredError("MODEL.knap");
    if (!options.jobs_folder.empty() && options.device != "sim" && options.device != "npu")
      throw CLI::ValidationError("--dump-jobs", "it needs --device sim or --device npu");
    run_model(options);
  });
  return parse_and_run(app, argc, argv);
}

}  // namespace
}  // namespace knap::tools

int main(int argc, char** argv) {
  return knap::tools::run_command([&] { return knap::tools::run(argc, argv); });
}
