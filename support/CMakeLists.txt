# Files and pictures, for the commands, the app and the Python package. Nothing here knows of models.
add_library(knapper_support STATIC
  file_guard.cpp paths.cpp printable.cpp temporary_file.cpp write_file.cpp)
# The runtime has this file too, and a program that links both must be able to take either.
set_property(SOURCE printable.cpp PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)

if(TARGET OpenCV::core)
  add_library(knapper_pictures STATIC pictures.cpp)
  target_link_libraries(knapper_pictures PUBLIC OpenCV::core)
endif()
