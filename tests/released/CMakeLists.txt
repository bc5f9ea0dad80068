# Programs as users wrote them for 1.0. The C one sees only that release's header.
add_executable(c_client_1_0 1.0/client.c 1.0/files.c)
target_include_directories(c_client_1_0 PRIVATE 1.0)
target_link_libraries(c_client_1_0 PRIVATE $<LINK_ONLY:tenure> tenure_warnings)

add_executable(cpp_client_1_0 1.0/client.cc)
set_target_properties(cpp_client_1_0 PROPERTIES CXX_STANDARD 17)
target_compile_options(cpp_client_1_0 PRIVATE -O0)
target_link_libraries(cpp_client_1_0 PRIVATE tenure tenure_warnings)
