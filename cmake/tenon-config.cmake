# find_package(tenon [COMPONENTS onnx ...]) gives tenon::tenon, and a target such as tenon::onnx for
# each optional library that is installed.
include("${CMAKE_CURRENT_LIST_DIR}/tenon-target.cmake")
foreach(_tenon_part onnx mpi segment pretrained)
  include("${CMAKE_CURRENT_LIST_DIR}/${_tenon_part}-target.cmake" OPTIONAL)
endforeach()
# An archive also has tenon::tenon_static, tenon::onnx_static and so on.
include("${CMAKE_CURRENT_LIST_DIR}/static-targets.cmake" OPTIONAL)

foreach(_tenon_part IN LISTS tenon_FIND_COMPONENTS)
  if(TARGET tenon::${_tenon_part})
    set(tenon_${_tenon_part}_FOUND TRUE)
  elseif(tenon_FIND_REQUIRED_${_tenon_part})
    set(tenon_FOUND FALSE)
    set(tenon_NOT_FOUND_MESSAGE "Tenon's component ${_tenon_part} is not installed")
  endif()
endforeach()
unset(_tenon_part)
