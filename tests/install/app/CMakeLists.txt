# A user's project, which ships a program with an archive's shared libraries, and one without.
cmake_minimum_required(VERSION 3.21)
project(app C)
find_package(tenon REQUIRED COMPONENTS onnx segment pretrained)

add_executable(static app.c)
target_link_libraries(static PRIVATE
  tenon::onnx_static tenon::segment_static tenon::pretrained_static)

add_executable(shared app.c)
target_link_libraries(shared PRIVATE tenon::onnx tenon::segment tenon::pretrained)
set_target_properties(shared PROPERTIES INSTALL_RPATH "$ORIGIN/../lib")

install(TARGETS static shared)
install(IMPORTED_RUNTIME_ARTIFACTS tenon::tenon tenon::onnx tenon::segment tenon::pretrained
  LIBRARY DESTINATION lib)
install(FILES "${tenon_DIR}/../../libtenon_openblas.so" DESTINATION lib)
