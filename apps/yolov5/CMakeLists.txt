# All that needs no running model and no video library. It uses the runtime's types but none of its
# symbols.
add_library(yolov5_core STATIC
  container.cpp dataset.cpp decode.cpp draw.cpp file_guard.cpp files.cpp labels.cpp layout.cpp
  memory.cpp nms.cpp paths.cpp pending_file.cpp preprocess.cpp printable.cpp report.cpp score.cpp
  tensor_text.cpp)
target_include_directories(yolov5_core
  PUBLIC $<TARGET_PROPERTY:Knapper::runtime,INTERFACE_INCLUDE_DIRECTORIES>)
target_link_libraries(yolov5_core
  PUBLIC OpenCV::core OpenCV::imgproc OpenCV::imgcodecs fmt::fmt Threads::Threads
  PRIVATE nlohmann_json::nlohmann_json)

add_executable(knapper-yolov5 console.cpp detector.cpp main.cpp search.cpp video.cpp)
target_link_libraries(knapper-yolov5
  PRIVATE yolov5_core Knapper::runtime OpenCV::videoio CLI11::CLI11)
