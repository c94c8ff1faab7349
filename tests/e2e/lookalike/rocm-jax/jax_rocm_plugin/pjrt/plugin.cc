extern "C" int XlaClient();

extern "C" int GetPjrtApi() {
  const int plugin_value = 1000;
  return plugin_value + XlaClient();
}
