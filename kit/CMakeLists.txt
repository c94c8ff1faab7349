# `cmake --install` gives a package for find_package(jaxkit); add_subdirectory works too.
cmake_minimum_required(VERSION 3.22)
project(jaxkit LANGUAGES NONE)

install(DIRECTORY include src cmake DESTINATION share/jaxkit)
if(NOT PROJECT_IS_TOP_LEVEL)
  include(cmake/jaxkitConfig.cmake)
endif()
