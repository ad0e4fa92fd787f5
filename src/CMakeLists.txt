find_package(Threads REQUIRED)
find_package(TBB REQUIRED)
find_package(Boost 1.74 CONFIG REQUIRED)

sluice_library(sluice version.cpp)
set_target_properties(sluice_sluice PROPERTIES
  OUTPUT_NAME sluice SLUICE_HAS_CUDA ${SLUICE_HAS_CUDA} EXPORT_PROPERTIES SLUICE_HAS_CUDA)
target_include_directories(sluice_sluice PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_compile_features(sluice_sluice PUBLIC cxx_std_20)
target_compile_definitions(sluice_sluice PRIVATE SLUICE_VERSION="${PROJECT_VERSION}")
target_link_libraries(sluice_sluice PUBLIC Threads::Threads PRIVATE TBB::tbb $<BUILD_INTERFACE:Boost::headers>)

# The optional components. Each is built where its dependencies are found.
foreach(component io net plot fft mpi)
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${component}/CMakeLists.txt)
    add_subdirectory(${component})
  endif()
endforeach()
