# Names a tool or library that is too old, before a page of compiler errors does.
function(knapper_require name found oldest way_out)
  if(found AND found VERSION_LESS oldest)
    message(FATAL_ERROR "${name} ${found} is too old: Knapper needs ${oldest} or later. ${way_out} "
      "The wheels and the board archives need none of this; see docs/install.md.")
  endif()
endfunction()

# Joins the numbers that a header defines for the given macros with dots.
function(knapper_header_version result header)
  set(numbers)
  foreach(macro ${ARGN})
    file(STRINGS ${header} line REGEX "^#define +${macro} +[0-9]+")
    string(REGEX REPLACE "^#define +${macro} +([0-9]+).*" "\\1" number "${line}")
    list(APPEND numbers ${number})
  endforeach()
  list(JOIN numbers . version)
  set(${result} "${version}" PARENT_SCOPE)
endfunction()

set(use_newer "Install a newer one, and add its folder to CMAKE_PREFIX_PATH in a new build folder.")

if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  knapper_require(GCC "${CMAKE_CXX_COMPILER_VERSION}" 11
    "Install a newer one, and name it in CXX in a new build folder.")
endif()
