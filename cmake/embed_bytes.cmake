# Writes OUTPUT, a C++ file that defines `stack_writer_library` as the bytes of INPUT.
file(READ "${INPUT}" digits HEX)
string(REGEX REPLACE "(..)" "\\\\x\\1" bytes "${digits}")
file(SIZE "${INPUT}" size)
file(WRITE "${OUTPUT}" "#include \"testing/crash_report.h\"

std::string_view jaxstack::stack_writer_library() { return {\"${bytes}\", ${size}}; }
")
