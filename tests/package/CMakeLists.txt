# The projects in the folders below are built by the script `check`, outside the checkout.

sluice_add_test(docs ${SLUICE_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/docs_test.py)
sluice_add_test(docs.reference ${SLUICE_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/reference_test.py)

add_library(doc_snippets OBJECT snippets.cpp)
target_link_libraries(doc_snippets PRIVATE sluice::sluice)

sluice_test(reference-examples SOURCES reference_core.cpp)
if(SLUICE_HAS_CUDA)
  target_compile_definitions(test-reference-examples PRIVATE HAS_CUDA_RUNTIME)
  target_link_libraries(test-reference-examples PRIVATE ${sluice_cuda_runtime})
endif()
if(TARGET sluice::fft AND TARGET sluice::inspect AND TARGET sluice::net AND TARGET sluice::plot)
  target_sources(test-reference-examples PRIVATE reference_components.cpp)
  target_link_libraries(test-reference-examples PRIVATE sluice::fft sluice::inspect sluice::io sluice::net sluice::plot)
endif()
