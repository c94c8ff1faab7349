"""Takes over workspaces that an earlier release has left. See `./dev upgrade`."""

import os

from mini import Mini
from stacks import Stack
from support import replace, sh

RELEASE = os.environ["JAXSTACK_DEV_RELEASE"]


def test_wheels_stay_current_saved_builds_switch_and_the_next_edit_is_patched(tmp_path):
    mini = Mini.create(tmp_path / "mini")
    try:
        for number, argv in ((1, ["refresh"]), (1, ["save", "one"]), (2, ["refresh"])):
            mini.set(source=number)
            sh(RELEASE, *argv, cwd=mini.path)
        built = {path: path.stat().st_ctime_ns for path in mini.path.glob("bazel-bin/_objs/*/*.o")}
        assert mini.state() == "current"
        mini.set(bystander=3)
        assert mini.actions() == {"mini": "patched"}
        again = [path.name for path, time in built.items() if path.stat().st_ctime_ns != time]
        assert again == ["bystander.pic.o"]

        mini("switch", "one")
        mini.set(source=1, bystander=0)
        assert (mini.state(), mini.running()["source"]) == ("current", 1)
        mini.set(source=4)
        assert mini.actions() == {"mini": "patched"}
        assert mini.running()["source"] == 4
    finally:
        mini.expunge()


def test_a_rocm_stack_is_not_built_again(remotes, tmp_path):
    meta = Stack.clone("ROCm/rocm-jax", tmp_path / "rocm-jax")
    try:
        sh(RELEASE, "develop", "--amdgpu-targets", "gfx90a", cwd=meta.path)
        sh(RELEASE, "refresh", cwd=meta.path)
        objects = meta.objects()
        assert set(meta.states().values()) == {"current"}
        # Release 0.1 did not tell which repository an input is of, so its wheels are packed again.
        is_first_release = (meta.path / ".jaxstack/receipts").exists()
        assert set(meta.actions().values()) <= {"unchanged", is_first_release and "installed"}
        assert set(meta.actions().values()) == {"unchanged"}
        assert meta.objects() == objects
        replace(meta.path / "xla/xla/service/compiler.cc", "= 10;", "= 20;")
        assert meta.actions()["pjrt"] == "patched"
    finally:
        meta.discard()
