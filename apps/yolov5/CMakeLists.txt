# All that needs no running model and no video library. It uses the runtime's types but none of its
# symbols.
add_library(yolov5_core STATIC
  dataset.cpp draw.cpp files.cpp labels.cpp memory.cpp report.cpp score.cpp)
target_include_directories(yolov5_core
  PUBLIC $<TARGET_PROPERTY:Knapper::runtime,INTERFACE_INCLUDE_DIRECTORIES>)
target_link_libraries(yolov5_core
  PUBLIC knapper_support knapper_pictures OpenCV::imgproc OpenCV::imgcodecs fmt::fmt Threads::Threads
  PRIVATE nlohmann_json::nlohmann_json)

add_executable(knapper-yolov5
  console.cpp detector.cpp library_logs.cpp main.cpp search.cpp source.cpp video.cpp)
target_link_libraries(knapper-yolov5
  PRIVATE yolov5_core $<IF:$<BOOL:${KNAPPER_WHEEL}>,Knapper::runtime_static,Knapper::runtime>
  OpenCV::videoio CLI11::CLI11 ${CMAKE_DL_LIBS})
