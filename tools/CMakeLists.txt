add_library(knapper_console STATIC arguments.cpp console.cpp report.cpp)
target_link_libraries(knapper_console PUBLIC knapper_io fmt::fmt nlohmann_json::nlohmann_json)

add_executable(knapper-run knapper_run_main.cpp run_model.cpp)
target_link_libraries(knapper-run PRIVATE knapper_console CLI11::CLI11)

if(KNAPPER_COMPILER)
  add_library(knapper_pipeline STATIC pipeline.cpp)
  target_link_libraries(knapper_pipeline PUBLIC knapper_quantize knapper_targets)

  add_executable(knapper knapper_main.cpp commands.cpp console_log.cpp)
  target_link_libraries(knapper PRIVATE knapper_pipeline knapper_console CLI11::CLI11)
endif()

# Parsing flags needs no speed, and optimising CLI11 takes long.
set_property(SOURCE knapper_main.cpp knapper_run_main.cpp PROPERTY COMPILE_OPTIONS -O0)
