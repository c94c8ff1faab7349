# Writes OUTPUT, a C++ file that holds the content of each of FILES (paths from ROOT).
set(entries "")
foreach(path IN LISTS FILES)
  file(READ "${ROOT}/${path}" content)
  string(APPEND entries "    EmbeddedFile{\"${path}\", R\"embedded(${content})embedded\"},\n")
endforeach()
file(WRITE "${OUTPUT}" "#include <array>

#include \"util/embedded.h\"

std::span<const jaxstack::EmbeddedFile> jaxstack::embedded_files() {
  static const std::array files = {
${entries}  };
  return files;
}
")
