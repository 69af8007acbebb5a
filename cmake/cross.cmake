# How a cross build differs: static commands, and less time spent on code that runs once.
set(tool_options $<$<CONFIG:Release>:-O1> -ffunction-sections)

if(KNAPPER_TOOLS)
  target_compile_options(knapper_support PRIVATE ${tool_options})
  # It then runs whatever the board's C library is.
  target_link_options(knapper-run PRIVATE -static LINKER:--gc-sections)
endif()

if(KNAPPER_EXAMPLES)
  # What OpenCV itself needs is for the board to find, and need not be in the sysroot.
  target_link_options(knapper-yolov5 PRIVATE LINKER:--allow-shlib-undefined)
endif()
