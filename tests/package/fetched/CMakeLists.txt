cmake_minimum_required(VERSION 3.25)
project(first LANGUAGES CXX)

include(FetchContent)
FetchContent_Declare(sluice GIT_REPOSITORY ${SLUICE_URL} GIT_TAG ${SLUICE_COMMIT})
FetchContent_MakeAvailable(sluice)

add_executable(first)
sluice_sources(first first.cu)
target_link_libraries(first PRIVATE sluice::sluice)
