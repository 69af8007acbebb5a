set(generated ${PROJECT_BINARY_DIR}/generated)
set(schema_header ${generated}/runtime/format/model_generated.h)
file(MAKE_DIRECTORY ${generated})
# A link, so that a cross build sees these headers and no others of the build host.
file(CREATE_LINK ${KNAPPER_FLATBUFFERS_INCLUDE}/flatbuffers ${generated}/flatbuffers SYMBOLIC)
add_custom_command(OUTPUT ${schema_header}
  COMMAND ${KNAPPER_FLATC} --cpp --scoped-enums --gen-object-api --reflect-names
    -o ${generated}/runtime/format ${CMAKE_CURRENT_SOURCE_DIR}/format/model.fbs
  DEPENDS format/model.fbs)
if(flatc_version VERSION_LESS 2.0.8)
  set(mender ${PROJECT_SOURCE_DIR}/cmake/old_flatc.awk)
  add_custom_command(OUTPUT ${schema_header} APPEND
    COMMAND awk -f ${mender} ${schema_header} > ${schema_header}.new
    COMMAND ${CMAKE_COMMAND} -E rename ${schema_header}.new ${schema_header}
    DEPENDS ${mender})
endif()
add_custom_target(knapper_schema DEPENDS ${schema_header})

file(GLOB sources CONFIGURE_DEPENDS ops/*.cpp vision/*/*.cpp)
file(GLOB cold_sources CONFIGURE_DEPENDS *.cpp core/*.cpp format/*.cpp npu/*.cpp npu/*/*.cpp
  npu/chips/*/*.cpp vision/*.cpp)
file(GLOB chips CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/npu/chips npu/chips/*/chip.cpp)
list(TRANSFORM chips REPLACE "(.*)/chip.cpp" "KNAP_CHIP(\\1)\n")
string(JOIN "" chips ${chips})
file(CONFIGURE OUTPUT ${generated}/runtime/npu/chips.def CONTENT "${chips}")
set(kernels kernels/scalar.cpp)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  list(APPEND kernels kernels/avx2.cpp kernels/avxvnni.cpp kernels/avx512.cpp)
  set_property(SOURCE kernels/avx2.cpp PROPERTY COMPILE_OPTIONS -mavx2 -mfma -mf16c)
  set_property(SOURCE kernels/avxvnni.cpp PROPERTY COMPILE_OPTIONS -mavx2 -mavxvnni -mfma -mf16c)
  # GCC 12 takes the undefined operands inside its own AVX-512 intrinsics for mistakes.
  set_property(SOURCE kernels/avx512.cpp PROPERTY COMPILE_OPTIONS
    -mavx512f -mavx512bw -mavx512dq -mavx512vl -mavx512vnni -mavx512vbmi -mfma -mf16c
    -Wno-uninitialized $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(arm|aarch64)")
  list(APPEND kernels kernels/neon.cpp)
  if(CMAKE_SIZEOF_VOID_P EQUAL 8)
    list(APPEND kernels kernels/sdot.cpp)
    # In-order cores need the schedule, and the others do not mind it.
    set_property(SOURCE kernels/neon.cpp PROPERTY COMPILE_OPTIONS -mtune=cortex-a53)
    set_property(SOURCE kernels/sdot.cpp PROPERTY COMPILE_OPTIONS
      -march=armv8.2-a+dotprod+fp16 -mtune=cortex-a55)
  else()
    # Scheduling before register allocation hoists the tiles' loads, and then spills their sums.
    set_property(SOURCE kernels/neon.cpp PROPERTY COMPILE_OPTIONS
      -mfpu=neon $<$<CXX_COMPILER_ID:GNU>:-fno-schedule-insns>)
  endif()
endif()
# No caller reads the floating-point flags, and comparisons only vectorise without them.
set_property(SOURCE ${kernels} ops/binary.cpp ops/pool.cpp ops/quantized.cpp ops/unary.cpp
  ops/relayout.cpp ops/softmax.cpp ops/winograd.cpp
  APPEND PROPERTY COMPILE_OPTIONS -O3 -fno-trapping-math)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(arm|aarch64)" AND CMAKE_SIZEOF_VOID_P EQUAL 8)
  # Every such core has NEON, so these are only a reference there.
  set_property(SOURCE kernels/scalar.cpp APPEND PROPERTY COMPILE_OPTIONS -Os)
endif()
# Each of these names things as its own kernel driver does.
set_property(SOURCE npu/drivers/rknpu.cpp npu/drivers/rocket.cpp
  PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)

add_library(knapper_objects OBJECT ${sources} ${kernels} kernels/dispatch.cpp)
# What has no loop over a frame's values. For boards it is built to be small.
add_library(knapper_cold_objects OBJECT ${cold_sources} ../support/printable.cpp)
foreach(objects knapper_objects knapper_cold_objects)
  add_dependencies(${objects} knapper_schema)
  target_include_directories(${objects} PUBLIC include)
  target_include_directories(${objects} SYSTEM PUBLIC ${generated})
  target_compile_options(${objects} PRIVATE -ffunction-sections -fdata-sections)
  if(NOT PROJECT_IS_TOP_LEVEL)
    # A project that chose no build type still wants a quick runtime.
    target_compile_options(${objects} PRIVATE $<$<CONFIG:>:-O2>)
  endif()
endforeach()
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(arm|aarch64)")
  target_compile_options(knapper_cold_objects PRIVATE $<$<NOT:$<CONFIG:Debug>>:-Os>)
endif()

# The linker keeps the first copy of an inline function.
set(objects $<TARGET_OBJECTS:knapper_objects> $<TARGET_OBJECTS:knapper_cold_objects>)
add_library(knapper_shared SHARED ${objects})
add_library(knapper_static STATIC ${objects})
foreach(library knapper_shared knapper_static)
  set_target_properties(${library} PROPERTIES OUTPUT_NAME knapper)
  target_include_directories(${library} PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
  target_link_libraries(${library} PRIVATE Threads::Threads)
endforeach()
# A project in C alone does not link these by itself.
target_link_libraries(knapper_static INTERFACE $<INSTALL_INTERFACE:stdc++> $<INSTALL_INTERFACE:m>)
set_target_properties(knapper_shared PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)
target_link_options(knapper_shared PRIVATE LINKER:--gc-sections
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
add_library(Knapper::runtime ALIAS knapper_shared)
add_library(Knapper::runtime_static ALIAS knapper_static)

# The runtime with its internal headers, for the compiler, the commands and the tests.
add_library(knapper_internal INTERFACE)
target_link_libraries(knapper_internal INTERFACE knapper_static)
target_include_directories(knapper_internal SYSTEM INTERFACE ${generated})

# Files and arrays for the commands; no part of the library.
file(GLOB io_sources CONFIGURE_DEPENDS io/*.cpp)
add_library(knapper_io STATIC ${io_sources})
target_link_libraries(knapper_io PUBLIC knapper_internal knapper_support)
