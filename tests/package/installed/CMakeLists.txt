cmake_minimum_required(VERSION 3.25)
project(first LANGUAGES CXX)

find_package(sluice 0.1 REQUIRED)

add_executable(first)
sluice_sources(first first.cu)
target_link_libraries(first PRIVATE sluice::sluice)
