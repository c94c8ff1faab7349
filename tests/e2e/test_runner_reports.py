"""What a run tells of a crash, a subtest, a warning and the suite."""

import xml.etree.ElementTree as ET

from support import needs, sh

LIBRARY = """
#include <stdlib.h>
#include <thread>
#include <unistd.h>
namespace demo {
__attribute__((noinline)) static void store(volatile int* p) { *p = 1; }
int deeper(int n) { volatile char room[99] = {}; return deeper(n + 1) + room[0]; }
}
extern "C" {
void segfault() { demo::store(nullptr); }
void in_thread() { std::thread(segfault).join(); }
void free_twice() { void* p = malloc(5000); malloc(9); free(p); free(p); }
void overflow() { demo::deeper(0); }
void hang() { for (;;) pause(); }
}
"""
TESTS = """
@pytest.mark.parametrize("name", ["segfault", "in_thread", "free_twice", "overflow", "hang"])
def test_it(name):
    getattr(ctypes.CDLL(os.path.abspath("libdemo.so")), name)()
"""


def write_crashes(suite):
    sh(
        "g++",
        "-w",
        "-shared",
        "-fPIC",
        "-xc++",
        "-",
        "-o",
        suite.path / "libdemo.so",
        input=LIBRARY,
    )
    suite.write(test_a=TESTS)


def test_a_death_shows_its_native_stack(suite):
    write_crashes(suite)
    outcomes = suite.test("--timeout", "2", "-j2", status=1)
    assert sorted(outcomes.values()) == ["crashed"] * 4 + ["timeout"]
    stacks = {}
    for name, test in suite.tests.items():
        python, _, stacks[name[8:-1]] = test["details"].partition("most recent call first):\n  lib")
        assert "in test_it" in python
        assert "_pytest" not in python
    for name in ("segfault", "in_thread"):
        assert stacks[name].startswith(
            "demo.so  demo::store(int volatile*)\n  libdemo.so  segfault"
        )
    assert "libdemo.so  free_twice" in stacks["free_twice"]
    assert stacks["overflow"].startswith("demo.so  demo::deeper(int)")
    assert len(stacks["overflow"].splitlines()) < 9
    assert "libdemo.so  hang" in stacks["hang"]


@needs("gdb")
def test_the_printed_command_repeats_the_crash(suite):
    write_crashes(suite)
    suite.test("test_a.py", "--", "-k", "segfault", status=1)
    command = suite.tests["test_it[segfault]"]["details"].splitlines()[-1]
    assert "-k segfault" in command
    assert "in demo::store" in sh("sh", "-c", command, cwd=suite.path, input="").stdout


def test_subtests_warnings_and_properties_are_kept(suite):
    suite.write(
        test_a="""
        import unittest, warnings
        warnings.warn("at import")
        class Test(unittest.TestCase):
            def test_sub(self):
                for size in (1, 77):
                    with self.subTest(size=size):
                        self.assertTrue(size == 1)
        @pytest.mark.parametrize("n", range(4))
        def test_warns(n, record_testsuite_property):
            record_testsuite_property("gpu", 9)
            warnings.warn("old", FutureWarning)
        """
    )
    text = suite("test", "-j2", status=1).stdout
    assert "Subtest Test.test_sub (size=77)" in text
    assert "test_a.py:13: FutureWarning: old (test_a.py::test_warns[" in text
    assert "and 3 more)" in text
    assert "UserWarning: at import (while collecting)\n" in text
    properties = ET.parse(suite.path / "logs/junit.xml").findall("testsuite/properties/property")
    assert [(p.get("name"), p.get("value")) for p in properties[1:]] == [("gpu", "9")]
    assert "Warning" not in suite("test", "--", "--disable-warnings", "-k", "warns").stdout
