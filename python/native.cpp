// The C API for Python, and the commands' rules for names and outputs. Types, shapes and locking
// are left to knapper/_model.py.
#include "python/native.h"

#include "support/file_error.h"
#include "support/file_guard.h"
#include "support/write_file.h"
#include "targets/registry.h"
#include "tools/run/devices.h"

namespace knap::python {

nb::object text(const char* bytes) {
  if (bytes == nullptr) return nb::none();
  PyObject* decoded =
      PyUnicode_DecodeUTF8(bytes, static_cast<Py_ssize_t>(std::strlen(bytes)), "replace");
  if (decoded == nullptr) throw nb::python_error();
  return nb::steal(decoded);
}

Place::Place(uint32_t threads, uint32_t device, bool skip_npu_check, uint32_t core_mask)
    : is_simulated(device > KNAP_DEVICE_CPU) {
  options.threads = threads;
  options.device = is_simulated ? uint32_t{KNAP_DEVICE_NPU} : device;
  options.skip_npu_check = skip_npu_check ? 1 : 0;
  options.core_mask = core_mask;
}

void Place::create(const knapper::Model& model, FunctionRef<void(const npu::Policy*)> make) const {
  const nb::gil_scoped_release unlocked;
  const npu::Policy simulator = tools::device_policy("sim", model.get()->model->target(), false);
  knapper::detail::check(guarded([&] { make(is_simulated ? &simulator : nullptr); }));
}

namespace {

void raise_in_python(const std::exception_ptr& thrown, void* error_class) {
  try {
    std::rethrow_exception(thrown);
  } catch (const knapper::Error& error) {
    auto* type = static_cast<PyObject*>(error_class);
    if (error.status() == KNAP_ERROR_ARGUMENT) type = PyExc_ValueError;
    if (error.status() == KNAP_ERROR_MEMORY) type = PyExc_MemoryError;
    PyErr_SetObject(type, text(error.what()).ptr());
  } catch (const knap::io::FileError& error) {
    PyErr_SetString(static_cast<PyObject*>(error_class), error.what());
  }
}

std::string path_from(const nb::bytes& path) {
  if (std::strlen(path.c_str()) != path.size()) throw nb::value_error("embedded null byte");
  return path.c_str();
}

void write_file(const nb::bytes& path, const nb::bytes& content) {
  const std::string name = path_from(path);
  const std::span bytes(content.c_str(), content.size());
  const nb::gil_scoped_release unlocked;
  knap::io::write_file(name, {std::as_bytes(bytes)});
}

template <auto Count, auto Info>
nb::list describe(const knapper::Model& model, size_t plan) {
  nb::list tensors;
  for (size_t i = 0; i < (model.*Count)(); ++i) {
    const knap_tensor_info& info = (model.*Info)(i, plan);
    tensors.append(nb::make_tuple(text(info.name), static_cast<int>(info.type),
                                  std::vector<int64_t>(info.shape, info.shape + info.rank),
                                  static_cast<int>(info.color), static_cast<int>(info.resize)));
  }
  return tensors;
}

knapper::Model from_file(const nb::bytes& path) {
  const std::string name = path.c_str();
  const nb::gil_scoped_release unlocked;
  return knapper::Model::from_file(name);
}

knapper::Model from_memory(const Input& bytes) {
  const nb::gil_scoped_release unlocked;
  return knapper::Model::from_memory(bytes.size() > 0 ? bytes.data() : "", bytes.nbytes());
}

knapper::Instance instantiate(const knapper::Model& model, const Place& place) {
  knap_instance* instance = nullptr;
  place.create(model, [&](const npu::Policy* policy) {
    instance = new_instance(*model.get(), &place.options, policy);
  });
  return knapper::Instance(instance);
}

// Gives the outputs' real shapes.
std::vector<std::vector<int64_t>> run(knapper::Instance& instance, const std::vector<Input>& inputs,
                                      const std::vector<Output>& outputs) {
  const nb::gil_scoped_release unlocked;
  std::vector<knap_input> in;
  std::vector<knap_output> out;
  for (const Input& array : inputs) in.push_back({array.data(), array.nbytes()});
  for (const Output& array : outputs) out.push_back({array.data(), array.nbytes()});
  instance.run(in, out);
  std::vector<std::vector<int64_t>> shapes;
  for (size_t i = 0; i < out.size(); ++i) shapes.push_back(instance.output_shape(i));
  return shapes;
}

void define_module(nb::module_& module) {
  using knap::io::FileGuard;
  using knapper::Instance;
  using knapper::Model;
  nb::object error_class = nb::module_::import_("knapper._errors").attr("Error");
  nb::register_exception_translator(raise_in_python, error_class.release().ptr());
  // Models that a daemon thread holds at exit are no fault of ours.
  nb::set_leak_warnings(false);

  module.def("version", knap_version);
  module.def("printable", [](const nb::bytes& name) {
    return text(knap::printable({name.c_str(), name.size()}).c_str());
  });
  module.def("write_file", write_file);
  nb::class_<FileGuard>(module, "FileGuard")
      .def(nb::init())
      .def("protect",
           [](FileGuard& files, const nb::bytes& input) { files.protect(path_from(input)); })
      .def("claim", [](FileGuard& files, const nb::bytes& output, const char* argument) {
        files.claim(path_from(output), argument);
      });
  module.def("chip", knap_chip);
  module.def("kernel_registrar", [] { return reinterpret_cast<uintptr_t>(&knap_register_kernel); });
  module.def("why_unsupported", [](const char* name) {
    return text(targets::why_unsupported(name, "target_platform='cpu'").c_str());
  });
  nb::class_<Model>(module, "Model")
      .def_static("from_file", from_file)
      .def_static("from_memory", from_memory)
      .def("inputs", describe<&Model::input_count, &Model::input>)
      .def("outputs", describe<&Model::output_count, &Model::output>)
      .def("metadata",
           [](const Model& model, const char* key) { return text(model.metadata(key)); })
      .def("plan_count", &Model::plan_count)
      .def("instantiate", instantiate);
  nb::class_<Place>(module, "Place").def(nb::init<uint32_t, uint32_t, bool, uint32_t>());
  nb::class_<Instance>(module, "Instance")
      .def("run", run, nb::arg("inputs").noconvert(), nb::arg("outputs").noconvert())
      .def("use_plan", &Instance::use_plan)
      .def("device", [](const Instance& instance) { return knap_instance_device(instance.get()); })
      .def("warning", [](const Instance& instance, size_t index) {
        return text(knap_instance_warning(instance.get(), index));
      });
}

}  // namespace
}  // namespace knap::python

NB_MODULE(_native, module) {
  knap::python::define_module(module);
  knap::python::define_vision(module);
}
