# The projects in the folders below are built by the script `check`, outside the checkout.

sluice_add_test(docs ${SLUICE_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/docs_test.py)

add_library(doc_snippets OBJECT snippets.cpp)
target_link_libraries(doc_snippets PRIVATE sluice::sluice)
