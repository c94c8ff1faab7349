extern "C" int XlaCompile() {
  const int compiler_value = 10;
  return compiler_value;
}
