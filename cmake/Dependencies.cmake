# Provides the pinned dependencies. They are linked by full path: the conda prefix must stay off every search path.
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter)
set(provider ${PROJECT_SOURCE_DIR}/tools/support/dependencies.py)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${provider})
execute_process(
  COMMAND ${CMAKE_COMMAND} -E env CC=${CMAKE_C_COMPILER} CXX=${CMAKE_CXX_COMPILER}
          ${Python_EXECUTABLE} ${provider} ${TENURE_DEPENDENCIES}
  RESULT_VARIABLE failed ERROR_VARIABLE reason)
if(failed)
  message(FATAL_ERROR "${reason}")
endif()

set(TENURE_CONDA ${TENURE_DEPENDENCIES}/conda)
file(GLOB TENURE_BUNDLED_LIBRARIES ${TENURE_DEPENDENCIES}/private/libtenure_*.so)

if(NOT DEFINED CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${TENURE_CONDA}/bin/ccache base_dir=${PROJECT_SOURCE_DIR} hash_dir=false
      sloppiness=pch_defines,time_macros)  # Without these, it caches nothing that uses a precompiled header.
endif()

add_library(tenure_third_party_headers INTERFACE)
target_include_directories(tenure_third_party_headers SYSTEM INTERFACE ${TENURE_CONDA}/include)

find_package(Threads REQUIRED)
add_library(tenure_third_party INTERFACE)
# OpenBLAS is static: shared, its cblas_ symbols would bind to whichever BLAS the host process loaded first.
target_link_libraries(tenure_third_party INTERFACE ${TENURE_BUNDLED_LIBRARIES} ${TENURE_CONDA}/lib/libopenblas.a
                      ${TENURE_CONDA}/lib/libpng16.a ${TENURE_CONDA}/lib/libz.a Threads::Threads)
