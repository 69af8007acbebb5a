// The C API: argument checks, and exceptions turned into statuses.
#include <cstdio>
#include <system_error>

#include "runtime/c_handles.h"
#include "runtime/npu/drivers/drivers.h"

using knap::fail;
using knap::given;
using knap::guarded;

namespace {

// Fixed, so that reporting a failed allocation needs none.
thread_local std::array<char, 1024> last_error;

knap_status report(knap_status status, const char* message) {
  std::snprintf(last_error.data(), last_error.size(), "%s", message);
  return status;
}

std::vector<knap_tensor_info> describe(const std::vector<std::unique_ptr<knap::fb::PortT>>& ports) {
  std::vector<knap_tensor_info> infos;
  infos.reserve(ports.size());
  for (const auto& port : ports) {
    infos.push_back({port->name.c_str(), static_cast<knap_type>(port->type), port->shape.size(),
                     port->shape.data(), static_cast<size_t>(knap::port_type(*port).bytes()),
                     static_cast<knap_color>(port->color), static_cast<knap_resize>(port->fit)});
  }
  return infos;
}

knap_model* make_model(const std::shared_ptr<const knap::Model>& model) {
  knap_model made{model};
  for (const knap::Program& program : model->programs())
    made.plans.push_back({describe(program.plan().inputs), describe(program.plan().outputs)});
  return new knap_model(std::move(made));
}

template <class Info>
const Info* pick(const std::vector<Info>& infos, size_t index, const char* what) {
  if (index >= infos.size())
    fail(KNAP_ERROR_ARGUMENT, "there is no ", what, " ", index, ": the model has ", infos.size());
  return &infos[index];
}

template <class Buffer>
std::span<const Buffer> listed(const Buffer* first, size_t count, const char* name) {
  return {count > 0 ? given(first, name) : first, count};
}

knap_options read_options(const knap_options* passed) {
  constexpr size_t kFirstSize = 8;
  const knap_options options = knap::read_struct(passed, KNAP_OPTIONS_INIT, kFirstSize,
                                                 "the options from KNAP_OPTIONS_INIT");
  if (options.threads > knap::kMaxThreads) {
    fail(KNAP_ERROR_ARGUMENT, options.threads, " threads are past the limit of ",
         knap::kMaxThreads);
  }
  if (options.device > KNAP_DEVICE_CPU)
    fail(KNAP_ERROR_ARGUMENT, options.device, " is not a knap_device");
  return options;
}

knap::npu::Policy npu_policy(const knap_options& options) {
  if (options.device == KNAP_DEVICE_CPU) return {};
  return {.open = [] { return knap::npu::open_device(); },
          .required = options.device == KNAP_DEVICE_NPU,
          .check = options.skip_npu_check == 0,
          .ledger = &knap::npu::process_ledger(),
          .shelf = &knap::npu::process_shelf(),
          .core_mask = options.core_mask};
}

}  // namespace

knap_status knap::guarded(knap::FunctionRef<void()> body) noexcept {
  try {
    body();
    return KNAP_OK;
  } catch (const knap::Error& error) {
    return report(error.status(), error.what());
  } catch (const std::bad_alloc&) {
    return report(KNAP_ERROR_MEMORY, "out of memory");
  } catch (const std::length_error&) {
    return report(KNAP_ERROR_MEMORY, "out of memory");
  } catch (const std::system_error&) {
    return report(KNAP_ERROR_MEMORY, "the system could not start a thread; ask for fewer");
  } catch (const std::exception& error) {
    return report(KNAP_ERROR_INTERNAL, error.what());
  }
}

knap_instance* knap::new_instance(const knap_model& model, const knap_options* options,
                                  const npu::Policy* policy) {
  const knap_options chosen = read_options(options);
  return new knap_instance{.instance = {model.model, static_cast<int>(chosen.threads),
                                        policy != nullptr ? *policy : npu_policy(chosen)}};
}

const char* knap_version() { return KNAPPER_VERSION; }

const char* knap_chip(size_t index) {
  for (const knap::npu::Chip* chip : knap::npu::chips()) {
    // A variant such as one with an S needs no entry of its own.
    const bool has_two = !chip->other_name.empty() && !chip->other_name.starts_with(chip->name);
    if (index < (has_two ? 2 : 1)) return (index == 0 ? chip->name : chip->other_name).data();
    index -= has_two ? 2 : 1;
  }
  return nullptr;
}

const char* knap_last_error() { return last_error.data(); }

knap_status knap_model_load_file(const char* path, knap_model** model) {
  return guarded([&] {
    *given(model, "model") = nullptr;
    *model = make_model(knap::Model::from_file(given(path, "path")));
  });
}

knap_status knap_model_load_memory(const void* data, size_t bytes, knap_model** model) {
  return guarded([&] {
    *given(model, "model") = nullptr;
    *model = make_model(
        knap::Model::from_memory({static_cast<const std::byte*>(given(data, "data")), bytes}));
  });
}

void knap_model_free(knap_model* model) { delete model; }

size_t knap_model_input_count(const knap_model* model) {
  return model == nullptr ? 0 : model->plans[0].inputs.size();
}

size_t knap_model_output_count(const knap_model* model) {
  return model == nullptr ? 0 : model->plans[0].outputs.size();
}

knap_status knap_model_input(const knap_model* model, size_t index, const knap_tensor_info** info) {
  return knap_model_plan_input(model, 0, index, info);
}

knap_status knap_model_output(const knap_model* model, size_t index,
                              const knap_tensor_info** info) {
  return knap_model_plan_output(model, 0, index, info);
}

size_t knap_model_plan_count(const knap_model* model) {
  return model == nullptr ? 0 : model->plans.size();
}

knap_status knap_model_plan_input(const knap_model* model, size_t plan, size_t index,
                                  const knap_tensor_info** info) {
  return guarded([&] {
    *given(info, "info") =
        pick(pick(given(model, "model")->plans, plan, "plan")->inputs, index, "input");
  });
}

knap_status knap_model_plan_output(const knap_model* model, size_t plan, size_t index,
                                   const knap_tensor_info** info) {
  return guarded([&] {
    *given(info, "info") =
        pick(pick(given(model, "model")->plans, plan, "plan")->outputs, index, "output");
  });
}

const char* knap_model_metadata(const knap_model* model, const char* key) {
  if (model == nullptr || key == nullptr) return nullptr;
  for (const auto& entry : model->model->metadata()) {
    if (entry->name == key) return entry->value.c_str();
  }
  return nullptr;
}

knap_status knap_instance_create(const knap_model* model, const knap_options* options,
                                 knap_instance** instance) {
  return guarded([&] {
    *given(instance, "instance") = nullptr;
    *instance = knap::new_instance(*given(model, "model"), options);
  });
}

void knap_instance_free(knap_instance* instance) {
  if (instance != nullptr && !instance->instance.is_inherited()) delete instance;
}

const char* knap_instance_device(const knap_instance* instance) {
  return instance == nullptr ? nullptr : instance->instance.executor().device_name();
}

const char* knap_instance_warning(const knap_instance* instance, size_t index) {
  if (instance == nullptr || index >= instance->instance.warnings().size()) return nullptr;
  return instance->instance.warnings()[index].c_str();
}

knap_status knap_run(knap_instance* instance, const knap_input* inputs, size_t input_count,
                     const knap_output* outputs, size_t output_count) {
  return guarded([&] {
    knap::Instance& own = given(instance, "instance")->instance;
    own.do_now([&] {
      own.run(listed(inputs, input_count, "inputs"), listed(outputs, output_count, "outputs"));
    });
  });
}

knap_status knap_instance_use_plan(knap_instance* instance, size_t plan) {
  return guarded([&] { given(instance, "instance")->instance.use_plan(plan); });
}

knap_status knap_submit(knap_instance* instance, const knap_input* inputs, size_t input_count,
                        const knap_output* outputs, size_t output_count) {
  const auto keep_lists = [&] {
    const auto in = listed(inputs, input_count, "inputs");
    const auto out = listed(outputs, output_count, "outputs");
    instance->submitted_inputs.assign(in.begin(), in.end());
    instance->submitted_outputs.assign(out.begin(), out.end());
  };
  return guarded([&] {
    given(instance, "instance")->instance.submit(keep_lists, [instance] {
      instance->instance.run(instance->submitted_inputs, instance->submitted_outputs);
    });
  });
}

knap_status knap_wait(knap_instance* instance) {
  return guarded([&] { given(instance, "instance")->instance.wait(); });
}

knap_status knap_instance_descriptor(knap_instance* instance, int* descriptor) {
  return guarded([&] {
    *given(descriptor, "descriptor") = given(instance, "instance")->instance.descriptor();
  });
}

knap_status knap_instance_output_shape(const knap_instance* instance, size_t index,
                                       const int64_t** shape, size_t* rank) {
  return guarded([&] {
    given(instance, "instance")->instance.check_process();
    const knap::Shape& real = *pick(instance->instance.executor().output_shapes(), index, "output");
    *given(shape, "shape") = real.begin();
    *given(rank, "rank") = real.rank();
  });
}
