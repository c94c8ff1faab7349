# Defines jaxstack_dependencies, which carries every third-party library.
add_library(jaxstack_dependencies INTERFACE)

function(missing name package)
  message(FATAL_ERROR "${name} was not found. On Debian and Ubuntu it is in ${package}; "
                      "`./dev setup` installs all that is needed.")
endfunction()

function(use_header header package)
  string(MAKE_C_IDENTIFIER "${header}_DIR" variable)
  find_path(${variable} ${header})
  if(NOT ${variable})
    missing(${header} ${package})
  endif()
  target_include_directories(jaxstack_dependencies SYSTEM INTERFACE "${${variable}}")
endfunction()

# Where `./dev setup` puts the static libraries that the distribution lacks.
if(DEFINED ENV{JAXSTACK_DEV_TOOLS})
  set(dev_tools "$ENV{JAXSTACK_DEV_TOOLS}")
elseif(DEFINED ENV{XDG_CACHE_HOME})
  set(dev_tools "$ENV{XDG_CACHE_HOME}/jaxstack-dev")
else()
  set(dev_tools "$ENV{HOME}/.cache/jaxstack-dev")
endif()

function(use_library name package)
  if(JAXSTACK_STATIC)
    set(CMAKE_FIND_LIBRARY_SUFFIXES .a)
  endif()
  find_library(${name}_LIBRARY ${name} PATHS "${dev_tools}/lib")
  if(NOT ${name}_LIBRARY)
    missing(lib${name} ${package})
  endif()
  target_link_libraries(jaxstack_dependencies INTERFACE "${${name}_LIBRARY}")
endfunction()

use_header(CLI/CLI.hpp libcli11-dev)
use_header(fmt/format.h libfmt-dev)
use_header(nlohmann/json.hpp nlohmann-json3-dev)
use_header(toml++/toml.h libtomlplusplus-dev)
use_header(openssl/sha.h libssl-dev)
use_header(isa-l/igzip_lib.h libisal-dev)
use_header(zip.h libzip-dev)
use_header(zstd.h libzstd-dev)
use_library(isal libisal-dev)
use_library(zip libzip-dev)
use_library(z zlib1g-dev)
use_library(zstd libzstd-dev)
use_library(crypto libssl-dev)

find_package(Threads REQUIRED)
target_link_libraries(jaxstack_dependencies INTERFACE Threads::Threads)

# Distributions ship no static fmt or toml++. OpenSSL's 1.1 interface hashes without loading
# providers, which would cost start-up time and need dlopen.
target_compile_definitions(jaxstack_dependencies INTERFACE
  FMT_HEADER_ONLY=1 OPENSSL_API_COMPAT=10101)
