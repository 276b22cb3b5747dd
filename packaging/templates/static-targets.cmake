# The static libraries. A C compiler links them, with no C++ library. On Windows they are MinGW's
# objects, whose constructors would never run in a program that MSVC links.
if(TARGET tenon::tenon_static OR (WIN32 AND NOT MINGW))
  return()
endif()

function(_tenon_add_static name library)
  get_filename_component(root "${CMAKE_CURRENT_LIST_DIR}/../../.." REALPATH)
  add_library(tenon::${name}_static STATIC IMPORTED)
  set_target_properties(tenon::${name}_static PROPERTIES
    IMPORTED_LOCATION "${root}/lib/static/lib${library}.a"
    INTERFACE_INCLUDE_DIRECTORIES "${root}/include"
    INTERFACE_LINK_LIBRARIES "${ARGN}")
endfunction()

_tenon_add_static(support tenon_support @{system_libraries})
_tenon_add_static(tenon tenon tenon::support_static)
_tenon_add_static(onnx tenon_onnx tenon::tenon_static)
_tenon_add_static(segment tenon_segment tenon::tenon_static)
_tenon_add_static(pretrained tenon_pretrained tenon::onnx_static)
