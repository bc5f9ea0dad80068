# Builds inside Tenure's tree, or on its own: cmake -S examples -B OUT -DCMAKE_PREFIX_PATH=build/install
cmake_minimum_required(VERSION 3.16)
project(TenureExamples LANGUAGES C CXX)
if(NOT TARGET Tenure::tenure)
  find_package(Tenure REQUIRED)
endif()

function(example name source)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE Tenure::tenure $<TARGET_NAME_IF_EXISTS:tenure_warnings>)
  set_target_properties(${name} PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF CXX_STANDARD 17 INSTALL_RPATH "$ORIGIN/../lib")
  target_compile_options(${name} PRIVATE -Wpedantic)
  install(TARGETS ${name} DESTINATION bin COMPONENT native)
endfunction()

example(tenure-train-mlp train_mlp.c)
example(tenure-train-csv train_csv.c)
example(tenure-train-ranks train_ranks.c)
example(tenure-fit-line fit_line.cc)
example(tenure-predict predict.c)
example(tenure-serve serve.cc)

find_package(Threads REQUIRED)
target_link_libraries(tenure-train-csv PRIVATE Threads::Threads)
