extern "C" int XlaCompile();

extern "C" int XlaClient() {
  const int client_value = 1;
  return client_value + XlaCompile();
}
