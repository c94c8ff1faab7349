cc_binary(
    name = "pjrt_c_api_gpu_plugin.so",
    srcs = ["plugin.cc"],
    linkshared = True,
    visibility = ["//visibility:public"],
    deps = ["@xla//xla/pjrt:client"],
)
