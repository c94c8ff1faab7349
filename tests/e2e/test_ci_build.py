"""The command lines for Docker and for ROCm's images, which cannot be run here."""

import shlex

import pytest

from support import sh

DOCKERFILES = {
    "docker/Dockerfile.base-ubu24": "FROM scratch\nRUN --mount=type=bind,from=therock,target=/t true\n",
    "docker/Dockerfile.base-therock-ubu24": "FROM scratch\n",
    "docker/Dockerfile.jax-ubu22": "FROM scratch\n",
    "docker/Dockerfile.jax-ubu24": "\ufeffARG ROCM_VERSION_TAG\r\nfrom x/jax-base-ubu24.rocm$ROCM_VERSION_TAG\r\n",
    "docker/manylinux/Dockerfile.jax-manylinux_2_28-rocm": "FROM scratch\n",
    "docker/manylinux/Dockerfile.jax-manylinux_2_28-therock": "FROM scratch\n",
}


@pytest.fixture(autouse=True)
def docker(monkeypatch):
    monkeypatch.setenv("JAXSTACK_CONTAINER_ENGINE", "docker")
    for name in ("WORKSPACE", "BUILD_TAG", "XLA_CLONE_DIR"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def checkout(clone):
    stack = clone("ROCm/rocm-jax")
    for name, text in DOCKERFILES.items():
        (stack.path / name).parent.mkdir(exist_ok=True)
        (stack.path / name).write_text(text)
    return stack


def plan(stack, *argv, **options):
    """The engine's calls, by verb."""
    calls = {}
    for line in stack(*argv, "--dry-run", **options).stdout.splitlines():
        if not line.startswith("#"):
            words = shlex.split(line)
            assert words[0] == "docker"
            calls.setdefault(words[1], []).append(words[2:])
    assert "push" not in calls
    assert not (stack.path / ".jaxstack").exists()
    return calls


def test_release_wheels_have_every_target_and_build_the_pjrt_wheel_once(checkout, clone):
    checkout("config", "--set", "rocm.targets=gfx90a", "--set", "compiler.cpu_features=native")
    sh("rm", "-r", checkout.path / ".jaxstack")
    xla = clone("ROCm/xla", "--branch", "the-pin", folder="an xla").path
    calls = plan(
        checkout,
        "dist",
        "wheels",
        "--python-versions=3.11, 3.12.4",
        "--rocm-version=7.2.0",
        "--xla-dir",
        xla,
    )
    assert "--build-arg=ROCM_VERSION=7.2.0" in calls["build"][0]
    first, second = calls["run"]
    assert {
        "plugin",
        "pjrt",
        "--rm",
        "--set=rocm.targets=all",
        "--set=compiler.cpu_features=release",
    } < set(first)
    assert {f"--mount=type=bind,source={xla},target={xla}", "--set=sources.jax.path="} < set(first)
    assert "pjrt" not in second
    assert "--set=python.executable=python3.12" in second


def test_the_builder_asks_the_checkout_for_its_targets(checkout):
    flags = [
        "--set=rocm.targets=all",
        "--set=sources.xla.path=",
        "--set=sources.jax.path=",
        "--set=bazel.env=WHEEL_POST_RELEASE=2",
    ]
    lines = checkout(
        "build", "pjrt", "--dry-run", *flags, env={"JAXSTACK_PLACE": "release-1"}
    ).stdout
    for part in ("--offload-compress", "WHEEL_POST_RELEASE=2", "places/release-1/venv"):
        assert part in lines
    assert "TARGETS=all" not in lines
    assert "jaxlib==" not in lines


def test_the_development_container_has_the_chosen_rocm(checkout):
    calls = plan(checkout, "docker", "--rocm-version", "7.2.0")
    assert any(word.endswith("rocm/dev-ubuntu-24.04:7.2-complete") for word in calls["build"][0])
    assert {"--detach", "--shm-size=16g", "--cap-add=SYS_PTRACE"} < set(calls["run"][0])
    assert len(calls["exec"]) == 1
    secret = {
        "PIP_INDEX_URL": "https://me:secret@index.invalid",
        "JAXSTACK_CONTAINER_OPTIONS": "--ipc host",
    }
    (run,) = plan(checkout, "docker", "--rm", "--image=mine", env=secret)["run"]
    assert "--env=PIP_INDEX_URL" in run
    assert "--shm-size=16g" not in run


def test_the_subcommands_of_ci_build(checkout):
    def built(*argv):
        return [
            set(words)
            for words in plan(checkout, "ci-build", "--rocm_version", "7.2.0", *argv)["build"]
        ]

    (base,) = built("--rocm-build-job=", "build_base_dockers", "--install-llvm", "--no-cache")
    assert {"jax-dev-ubu24.rocm720", "--build-arg=LLVM_VERSION=18", "--no-cache"} < base
    assert any(word.startswith("--build-context=therock=") for word in base)
    (builder,) = built("--rocm-build-job=nightly", "--rocm-build-num=7", "build_manylinux_dockers")
    assert any(word.endswith("/jax-manylinux_2_28-rocm-7.2.0-nightly-7") for word in builder)
    assert (
        "jax-base-ubu24.therock-7.9"
        in built("build_base_therock_dockers", "--therock-version=7.9")[0]
    )
    assert "jax-manylinux_2_28-therock-latest" in built("build-manylinux-therock-dockers")[0]

    calls = plan(checkout, "ci-build", "--rocm-version=6.4.1", "build_dockers", "-f", "ubu24")
    (image,) = calls["build"]
    head = checkout.git("rev-parse", "HEAD")
    for part in ("PLUGIN_NAMESPACE=60", "ROCM_VERSION_TAG=641", f"ROCM_JAX_COMMIT={head}"):
        assert f"--build-arg={part}" in image
    assert "--label=com.amdgpu.jax_version=0.8.0" in image
    assert calls["tag"][0][1] == "jax-ubu24.rocm641"

    runs = plan(
        checkout,
        "ci-build",
        "--rocm-version=7.2.0",
        "--compiler=gcc",
        "dist_wheels",
        "--rbe",
        "-b",
        "search",
    )["run"]
    assert len(runs) == 4
    assert {
        "--set=bazel.env=ROCM_VERSION_EXTRA=7.2.0",
        "--set=build_py.arguments=--use_clang=false --rbe",
    } < set(runs[0])


def test_without_a_subcommand_it_is_ci_build_sh(clone, tmp_path):
    jax = clone("jax-ml/jax", "--branch", "twice")
    assert "Dockerfile.ms" in jax("ci-build", status=2).stderr
    (jax.path / "build/rocm").mkdir()
    (jax.path / "build/rocm/Dockerfile.ms").write_text("FROM scratch AS rt_build\n")
    calls = plan(jax, "ci-build", "--keep_image", "--runtime", cwd=jax.path / "jaxlib")
    assert calls["tag"][0][1] == "jax.rocm"
    assert {
        "--build-arg=ROCM_VERSION=6.1.3",
        "--build-arg=PYTHON_VERSION=3.10",
        "--target=rt_build",
    } < set(calls["build"][-1])
    assert {"plugin", "pjrt", "jaxlib", "--set=backend=rocm"} < set(calls["run"][0])

    xla = clone("ROCm/xla", "--branch", "the-pin", folder="xla").path
    env = {"WORKSPACE": str(jax.path), "BUILD_TAG": "Job-GPU=mi300,PY=3", "XLA_CLONE_DIR": str(xla)}
    calls = plan(
        jax,
        "ci-build",
        "--py_version",
        "3.12",
        "--use_clang",
        "1",
        "--keep_container",
        cwd=tmp_path,
        env=env,
    )
    assert calls["tag"][0][1] == "job-gpu_mi300-py_3.rocm"
    assert f"--set=sources.xla.path={xla}" in calls["run"][0]
    assert not {"--rm", "--set=build_py.arguments=--use_clang=false"} & set(calls["run"][0])


@pytest.mark.parametrize(
    ("argv", "message"),
    [
        (["dist", "wheels", "--python-versions", "2.7"], "not a version of Python"),
        (["dist", "wheels", "--rocm-version", "7.x; rm"], "not a version of ROCm"),
        (["dist", "image", "--dockerfile", "README"], "no Dockerfile at"),
        (["dist", "image", "--dockerfile", "jax_rocm_plugin/WORKSPACE"], "no FROM line"),
        (["dist", "image", "--filter", "ubu99"], "correct --filter"),
        (["dist", "image", "--image-tag", "one"], "one name cannot serve"),
        (["ci-build", "dist_wheel"], "did you mean `dist_wheels`"),
        (["ci-build", "--rocm-build-num=1", "dist_wheels"], "needs its job"),
    ],
)
def test_mistakes_are_refused_before_an_engine_is_needed(checkout, argv, message):
    assert message in checkout(*argv, status=2).stderr


def test_no_secret_goes_into_an_image(checkout):
    argv = ["docker", "--dry-run", "--rocm-version=7.2.0"]
    env = {"JAXSTACK_CONTAINER_BUILD_OPTIONS": "--build-arg INDEX=file://me:MADE-UP@/a"}
    log = checkout(*argv, env=env, status=2).stderr
    assert ("--build-arg INDEX holds a secret" in log, "MADE-UP" in log) == (True, False)


def test_an_engine_that_refuses_is_explained(checkout, tmp_path):
    docker = tmp_path / "docker"
    docker.write_text(
        "#!/bin/sh\necho 'dial unix /run/docker.sock: connect: permission denied' >&2; exit 1\n"
    )
    docker.chmod(0o755)
    path = sh("sh", "-c", f'echo "{tmp_path}:$PATH"').stdout.strip()
    assert "usermod -aG docker" in checkout("docker", env={"PATH": path}, status=1).stderr


def test_a_remote_build_finds_its_rc_file_and_spares_jaxlib(checkout, clone):
    jax = clone("ROCm/jax", folder="a jax").path
    flags = ("--rocm-version=7.2.0+a1", "--python-versions=3.12", "--jax-source-dir", jax)
    calls = plan(checkout, "ci-build", "dist_wheels", "--rbe", *flags, env={"THEROCK_BUILD": "1"})
    run = calls["run"][0]
    assert {
        f"--mount=type=bind,source={checkout.path}/jax_rocm_plugin,target=/jax_rocm_plugin",
        "--env=ROCM_VERSION=7.2.0+a1",
        "--env=THEROCK_BUILD",
        "--set=bazel.env=ROCM_VERSION_EXTRA=7.2.0.a1",
        "ghcr.io/rocm/jax-manylinux_2_28-rocm-7.2.0.a1",
    } < set(run)
    settings = (
        "--set=build_py.arguments=--rbe",
        f"--set=sources.jax.path={jax}",
        "--set=sources.xla.path=",
        "--set=rocm.targets=gfx90a",
    )
    for wheel in ("pjrt", "jaxlib"):
        done = checkout("-v", "build", wheel, "--dry-run", *settings)
        assert ("--rbe" in done.stdout + done.stderr) == (wheel == "pjrt")
