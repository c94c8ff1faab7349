"""The two shapes that a wheel's target has had."""

load("@local_config_gpu//:defs.bzl", "PYTHON_TAG", "VERSION", "VERSION_SUFFIX")
load("@rules_python//python:defs.bzl", "py_binary")

_NUMBERS = [int(number) for number in VERSION.split(".")]
IS_LATEST = _NUMBERS >= [0, 11, 1]
HAS_STUBS = _NUMBERS >= [0, 9, 1]

# One path in two repositories.
_VERSIONS = ["//third_party/py:version.py", "@xla//third_party/py:version.py"]

_GitHash = provider(fields = ["value"])

git_hash_flag = rule(
    implementation = lambda ctx: [_GitHash(value = ctx.build_setting_value)],
    build_setting = config.string(flag = True),
)

def wheel_program(name, kind, files, args = [], unpacked = []):
    files = files + _VERSIONS if files else []
    py_binary(
        name = name,
        srcs = ["//build/tools:build_wheel.py"],
        main = "build_wheel.py",
        args = ["--kind=" + kind, "--version=" + VERSION] + ["--srcs=$(location %s)" % file for file in files] + args,
        data = files + unpacked + ["//build/tools:pack_wheel.py"],
    )

def _wheel_rule_impl(ctx):
    if ctx.attr.backend == "cuda" and not ctx.var.get("cuda_stubs"):
        fail("give --config=cuda_libraries_from_stubs")
    tag = "py3-none-any"
    if IS_LATEST:
        tag = ("py3-none" if ctx.attr.kind == "pjrt" else PYTHON_TAG + "-" + PYTHON_TAG) + "-manylinux_2_27_@CPU@"
    wheel = ctx.actions.declare_file("dist/%s-%s%s-%s.whl" % (ctx.attr.wheel_name, VERSION, VERSION_SUFFIX, tag))
    files = ctx.files.files + ctx.files._versions
    ctx.actions.run(
        executable = ctx.executable.tool,
        arguments = [
            "--kind=" + ctx.attr.kind,
            "--version=" + VERSION,
            "--backend=" + ctx.attr.backend,
            "--platform_version=" + ctx.attr.platform_version,
            "--output_path=" + wheel.dirname,
            "--tag=" + tag,
            "--jaxlib_git_hash=" + ctx.attr._git_hash[_GitHash].value,
        ] + ["--srcs=" + file.path for file in files],
        env = {"JAX_RELEASE": "1", "WHEEL_VERSION_SUFFIX": VERSION_SUFFIX, "PATH": "/usr/bin:/bin"},
        inputs = files + ctx.files.unpacked,
        mnemonic = "BuildJaxWheel",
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
        "unpacked": attr.label_list(allow_files = True),
        "_versions": attr.label_list(default = _VERSIONS, allow_files = True),
        "_git_hash": attr.label(default = "//jaxlib/tools:jaxlib_git_hash"),
        "tool": attr.label(default = "//jaxlib/tools:build_wheel_tool", executable = True, cfg = "exec"),
    },
)
