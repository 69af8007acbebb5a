# For a cross build or a wheel: libraries that work as headers alone come from the build host. Each
# gets a link in one folder, so that no other header of the host comes with them.
set(host_headers ${PROJECT_BINARY_DIR}/host-headers)
file(MAKE_DIRECTORY ${host_headers})

function(knapper_host_library target folder header)
  find_path(KNAPPER_${folder}_INCLUDE ${folder}/${header} HINTS /usr/include REQUIRED
    NO_CMAKE_FIND_ROOT_PATH)
  file(CREATE_LINK ${KNAPPER_${folder}_INCLUDE}/${folder} ${host_headers}/${folder} SYMBOLIC)
  add_library(${target} INTERFACE IMPORTED)
  target_include_directories(${target} INTERFACE ${host_headers})
endfunction()

knapper_host_library(CLI11::CLI11 CLI CLI.hpp)
knapper_host_library(nlohmann_json::nlohmann_json nlohmann json.hpp)
knapper_host_library(fmt::fmt fmt format.h)
target_compile_definitions(fmt::fmt INTERFACE FMT_HEADER_ONLY)
