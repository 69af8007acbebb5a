add_library(knapper_console STATIC common/arguments.cpp common/console.cpp common/estimate.cpp
  common/report.cpp)
target_link_libraries(knapper_console PUBLIC knapper_chips fmt::fmt nlohmann_json::nlohmann_json)

add_library(knapper_devices STATIC run/devices.cpp run/doctor.cpp run/dump_jobs.cpp)
target_link_libraries(knapper_devices PUBLIC knapper_console knapper_chips)

add_executable(knapper-run run/frame_input.cpp run/knapper_run_main.cpp run/run_model.cpp run/selftest.cpp)
target_link_libraries(knapper-run PRIVATE knapper_devices CLI11::CLI11)

file(GLOB vendor_sources CONFIGURE_DEPENDS vendor/*.cpp)
if(KNAPPER_COMPILER)
  add_library(knapper_pipeline STATIC pipeline.cpp)
  target_link_libraries(knapper_pipeline PUBLIC knapper_quantize knapper_targets knapper_console)

  file(GLOB commands CONFIGURE_DEPENDS
    analyze/*.cpp compile/*.cpp inspect/*.cpp operators/*.cpp replay/*.cpp simplify/*.cpp)
  add_executable(knapper knapper_main.cpp common/console_log.cpp common/files_read.cpp
    common/outputs.cpp ${commands} ${vendor_sources})
  target_link_libraries(knapper PRIVATE knapper_pipeline knapper_console knapper_chips CLI11::CLI11
    yaml-cpp)
endif()

# Parsing flags and settings needs no speed, and optimising it takes long.
set_property(SOURCE knapper_main.cpp run/knapper_run_main.cpp ${vendor_sources}
  PROPERTY COMPILE_OPTIONS -O0)
