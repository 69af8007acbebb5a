# All that needs no running model. It uses the runtime's types but none of its symbols.
add_library(yolov5_core STATIC
  dataset.cpp decode.cpp draw.cpp files.cpp labels.cpp nms.cpp preprocess.cpp report.cpp score.cpp
  tensor_text.cpp)
target_include_directories(yolov5_core
  PUBLIC $<TARGET_PROPERTY:Knapper::runtime,INTERFACE_INCLUDE_DIRECTORIES>)
target_link_libraries(yolov5_core
  PUBLIC OpenCV::core OpenCV::imgproc OpenCV::imgcodecs fmt::fmt
  PRIVATE nlohmann_json::nlohmann_json)

add_executable(knapper-yolov5 detector.cpp main.cpp)
target_link_libraries(knapper-yolov5 PRIVATE yolov5_core Knapper::runtime CLI11::CLI11)
