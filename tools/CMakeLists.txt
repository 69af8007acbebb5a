add_library(knapper_console STATIC arguments.cpp console.cpp report.cpp)
target_link_libraries(knapper_console PUBLIC knapper_io fmt::fmt nlohmann_json::nlohmann_json)

add_library(knapper_devices STATIC devices.cpp dump_jobs.cpp)
target_link_libraries(knapper_devices PUBLIC knapper_console knapper_simulator)

add_executable(knapper-run knapper_run_main.cpp run_model.cpp selftest.cpp)
target_link_libraries(knapper-run PRIVATE knapper_devices knapper_encoder CLI11::CLI11)

if(KNAPPER_COMPILER)
  add_library(knapper_pipeline STATIC pipeline.cpp)
  target_link_libraries(knapper_pipeline PUBLIC knapper_quantize knapper_targets)

  add_executable(knapper analysis.cpp analysis_page.cpp analysis_report.cpp
    knapper_main.cpp commands.cpp console_log.cpp files_read.cpp onnx_report.cpp operator_page.cpp
    replay.cpp vendor_config.cpp vendor_conversion.cpp vendor_inputs.cpp)
  target_link_libraries(knapper PRIVATE knapper_pipeline knapper_console knapper_simulator CLI11::CLI11
    ONNX::proto yaml-cpp)
endif()

# Parsing flags and settings needs no speed, and optimising it takes long.
set_property(SOURCE knapper_main.cpp knapper_run_main.cpp vendor_config.cpp vendor_conversion.cpp
  vendor_inputs.cpp PROPERTY COMPILE_OPTIONS -O0)
