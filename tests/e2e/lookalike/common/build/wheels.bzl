"""The two shapes that a wheel's target has had."""

load("@local_config_gpu//:defs.bzl", "VERSION")

def wheel_program(name, kind, files, args = []):
    native.py_binary(
        name = name,
        srcs = ["//build/tools:build_wheel.py"],
        main = "build_wheel.py",
        args = ["--kind=" + kind, "--version=" + VERSION] + ["--srcs=$(location %s)" % file for file in files] + args,
        data = files + ["//build/tools:pack_wheel.py"],
    )

def _wheel_rule_impl(ctx):
    if ctx.attr.backend == "cuda" and not ctx.var.get("cuda_stubs"):
        fail("give --config=cuda_libraries_from_stubs")
    wheel = ctx.actions.declare_file("dist/%s-%s.dev0+selfbuilt-py3-none-any.whl" % (ctx.attr.wheel_name, VERSION))
    ctx.actions.run(
        executable = ctx.executable.tool,
        arguments = [
            "--kind=" + ctx.attr.kind,
            "--version=" + VERSION,
            "--backend=" + ctx.attr.backend,
            "--platform_version=" + ctx.attr.platform_version,
            "--output_path=" + wheel.dirname,
        ] + ["--srcs=" + file.path for file in ctx.files.files],
        env = {"WHEEL_VERSION_SUFFIX": ".dev0+selfbuilt", "PATH": "/usr/bin:/bin"},
        inputs = ctx.files.files,
        outputs = [wheel],
    )
    return [DefaultInfo(files = depset([wheel]))]

wheel_rule = rule(
    implementation = _wheel_rule_impl,
    attrs = {
        "wheel_name": attr.string(),
        "kind": attr.string(),
        "backend": attr.string(),
        "platform_version": attr.string(),
        "files": attr.label_list(allow_files = True),
        "tool": attr.label(default = "//jaxlib/tools:build_wheel_tool", executable = True, cfg = "exec"),
    },
)
