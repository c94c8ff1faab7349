"""A C++ program of two libraries whose every part has a knob, and seeded edits of those knobs.

The program prints all that it computes, the order of its initialisers and which addresses are equal.
"""

import copy
import random
from string import Template

UNITS = range(5)

BUILD = """\
load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library")
load("//tools:wheel.bzl", "wheel")

config_setting(name = "listed", define_values = {"exports": "listed"})

cc_library(name = "base", srcs = ["src/base.cc"], hdrs = glob(["src/*.h"]), defines = ["SALT=$salt"])
cc_library(name = "lazy", srcs = ["src/lazy.cc"], deps = [":base"])
cc_library(name = "u4", srcs = ["src/u4.cc"], deps = [":lazy"], alwayslink = True)
cc_library(name = "u3", srcs = ["src/u3.cc"], deps = [":u4"])
# Two sources of one name.
cc_library(name = "u2", srcs = ["src/two/unit.cc"], deps = [":u3"], alwayslink = True)
cc_library(name = "u1", srcs = ["src/one/unit.cc"], deps = [":u2"], alwayslink = True)
cc_library(name = "u0", srcs = ["src/u0.cc"], deps = [":u1"], alwayslink = True)

[cc_binary(
    name = "lib%s.so" % name,
    srcs = ["src/%s.cc" % name],
    additional_linker_inputs = ["exports.lds"],
    linkopts = select({":listed": ["-Wl,--version-script=exports.lds"], "//conditions:default": []}),
    linkshared = True,
    deps = [unit],
) for name, unit in [("first", ":u0"), ("second", ":u4")]]

wheel(name = "wheel", distribution = "hot", libraries = ["libfirst.so", "libsecond.so"], version = "1")
"""

BASE_H = """\
#pragma once
#include <stdio.h>
#define EXPORT extern "C" __attribute__((visibility("default")))
#define APART __attribute__((noinline))
void say(const char* what, long value);
int enrol(int number);
int enrol_unordered(int number);
void say_enrolled();
int lazy(int x);
struct Shape {
  virtual ~Shape();
  virtual int area() const = 0;
  virtual int sides() const { return 1; }
  virtual int colour() const { return 2; }
};
struct Named {
  virtual ~Named() = default;
  virtual int name() const = 0;
};
struct Failure { int code; };
struct Guard {
  int number;
  ~Guard() { say("guard", number); }
};
template <int N> APART int scaled(int x) { static int calls; return x * N + $scale + ++calls; }
inline int started = enrol_unordered($started);
template <int N> struct __attribute__((visibility("default"))) Id {
  static constexpr char tag = 0;
  APART static int count() { static int calls; return ++calls; }
};
inline constexpr const char* kTags[] = {"first tag", "tag", ""};
template <int N> inline constexpr const char* kTag = kTags[N];
int which_tag(const char* tag);
int library_of(const void* address);
bool is_scaled(int (*function)(int));
struct Registrar {
  Registrar(int (*enrol)(int), const char* name, int number) { enrol(name[0] + number); }
};
#define PASTE(a, b) a##b
#define NUMBERED(number) PASTE(registrar, number)
#define REGISTER(enrol, name, number) static Registrar NUMBERED(__COUNTER__)(enrol, #name, number + __LINE__)
"""

BASE_CC = """\
#include "src/base.h"
#include "src/ignored.h"
#include <dlfcn.h>
#include <string.h>
int which_tag(const char* tag) { return (tag == kTag<0>) + 2 * (tag == kTag<1>) + 4 * (tag == kTag<2>); }
bool is_scaled(int (*function)(int)) { return function == &scaled<1>; }
int library_of(const void* address) {
  Dl_info found;
  dladdr(address, &found);
  return strrchr(found.dli_fname, '/')[4];
}
static unsigned ordered = kIgnored, unordered;
void say(const char* what, long value) { printf("%s %ld\\n", what, value); fflush(stdout); }
int enrol(int number) { ordered = ordered * 31 + number; return number; }
int enrol_unordered(int number) { unordered += number * number; return number; }
void say_enrolled() { say("ordered", ordered); say("unordered", unordered + SALT + started); }
Shape::~Shape() {}
"""

LAZY_CC = """\
#include "src/base.h"
static int enrolled = $of_member($lazy);
int lazy(int x) { return x + enrolled; }
"""

MAIN_CC = """\
#include "src/u$n.h"
#include <dlfcn.h>
EXPORT void run() {
  say_enrolled();
  report$n();
  say("main", through$n(3) + (address$n() == &body$n));
  Dl_info self;
  dladdr(reinterpret_cast<void*>(&say), &self);
  void* library = dlopen(self.dli_fname, RTLD_NOW | RTLD_NOLOAD);
  const char* names[] = {"extra0", "extra1", "extra2", "extra3", "extra4"};
  for (const char* name : names)
    if (auto* extra = reinterpret_cast<int (*)()>(dlsym(library, name))) say(name, extra());
}
"""

UNIT_H = """\
#ifndef U${n}_H
#define U${n}_H
#include "src/base.h"
constexpr int kLimit$n = $limit;
struct Record$n { $fields int last = $limit; };
struct Box$n : Shape, Named {
  Box$n();
  ~Box$n() override;
  int area() const override;
  int name() const override;
  $virtuals
  Record$n record;
};
extern const int kConstant$n;
extern const char* const kText$n;
extern const int kTable$n[];
extern const int kTableSize$n;
extern int (*pointers$n[2])(int);
extern int variable$n;
extern thread_local int per_thread$n;
int body$n(int x);
int twin_a$n(int x);
int twin_b$n(int x);
void nothing$n();
int dormant$n(int x);
void raise$n(int x);
int (*address$n())(int);
Shape* make$n();
void report$n();
// Its unit's copy has the body inlined.
APART inline int through$n(int x) { static int calls; return body$n(x) + $through + ++calls; }
inline int quick$n(int x) { return x ^ $quick; }
#endif
"""

UNIT_CC = """\
// $comment
#include "src/u$n.h"
#include "src/u$next.h"
$includes
static int counter = $counter;
static const int kFolded = $folded;
static int helper(int x) { return x * kFolded + 1; }
static int other_helper(int x) { return x - $counter; }
extern const int kConstant$n = $constant;
extern const char* const kText$n = "$text";
extern const int kTable$n[] = {$table};
extern const int kTableSize$n = sizeof kTable$n / sizeof(int);
int (*pointers$n[2])(int) = {$pointer, twin_a$n};
int variable$n = $variable;
thread_local int per_thread$n = $per_thread;
$declarations
namespace {
struct Blob : Shape {
  int area() const override { return $blob + counter; }
  $blob_virtual
};
struct Private { int code; };
}
Box$n::Box$n() {}
Box$n::~Box$n() { say("box", $farewell); }
int Box$n::area() const { return $area + record.last + sizeof record; }
int Box$n::name() const { return $name; }
$virtual_bodies
Shape* make$n() { return $made; }
int body$n(int x) { return $expression; }
int twin_a$n(int x) { return x * 7 + $twin_a; }
int twin_b$n(int x) { return x * 7 + $twin_b; }
void nothing$n() { $nothing }
int dormant$n(int x) { static int own = $dormant; return x + ++own + ++counter + helper(2); }
int (*address$n())(int) { return &body$n; }
void raise$n(int x) {
  Guard guard{x};
  $raising
}
static int choose(int x) {
  switch (x % 6) {
    case 0: return helper(x);
    case 1: return body$n(x);
    case 2: return twin_b$n(x);
    case 3: return $case;
    case 4: return other_helper(x);
    default: return quick$next(x);
  }
}
void report$n() {
  say("counter", ++counter);
  say("choice", choose(counter));
  say("data", kConstant$next + kText$next[1] + kTable$next[kTableSize$next - 1] + kConstant$n);
  say("variable", variable$next++);
  say("pointer", pointers$next[0](4));
  say("pointers", pointers$next[1] == &twin_a$next);
  say("address", (address$next() == &body$next) + (address$n() == &body$n));
  say("twins", twin_a$next(1) * 100 + twin_b$next(1));
  say("per thread", ++per_thread$next);
  nothing$next();
  Shape* shape = make$next();
  say("shape", shape->area() * 100 + shape->sides() * 10 + shape->colour());
  if (auto* named = dynamic_cast<Named*>(shape)) say("name", named->name());
  delete shape;
  try {
    Guard guard{$guard};
    raise$next(counter);
  } catch (const Failure& failure) {
    say("failure", failure.code);
  } catch (const Private& own) {
    say("private", own.code);
  } $handler catch (...) {
    say("unknown", 0);
  }
  $statements
  $onward
}
"""

# What a unit may have or lack: its declarations, and the statement that shows it at work.
PARTS = {
    "initialiser": ("static int enrolled = $enrol($v);", 'say("enrolled", enrolled);'),
    "second initialiser": ("static int also = $enrol($v + kFolded);", 'say("also", also);'),
    "initialiser that calls": ("static int early = twin_b$n($v);", 'say("early", early);'),
    "finaliser": ("static Guard at_exit{$v};", ""),
    "static local": ("", 'static int once = helper($v) + counter; say("once", once++);'),
    "static array": (
        "static int zeros[5000];",
        'say("zeros", ++zeros[(counter + $v) % 2 * 4999]);',
    ),
    "static thread-local": ("static thread_local int mine = $v;", 'say("mine", ++mine);'),
    "zero thread-local": ("static thread_local long zero;", 'say("zero", zero += $v);'),
    "template": ("", 'say("scaled", scaled<$v % 3>(2));'),
    "inline of its own": ("", 'say("through", through$n($v));'),
    "inline of the next": ("", 'say("through next", through$next($v));'),
    "dropped function": ("", 'say("dormant", dormant$next($v));'),
    "archive member": ("", 'say("lazy", lazy($v));'),
    "new function": ("int fresh$n(int x) { return x + $v; }", 'say("fresh", fresh$n(counter));'),
    "new variable": ("int added$n = $v;", 'say("added", ++added$n);'),
    "export": ("EXPORT int extra$n() { return $v; }", ""),
    "libc": ("#include <stdlib.h>", 'say("libc", strtol(kText$next, nullptr, 36) + $v);'),
    "libm": ("#include <math.h>", 'say("libm", lround(pow(counter + $v, 1.5)));'),
    "versioned import": (
        "#include <stdlib.h>",
        'char* real = realpath("/", nullptr); say("real", real ? real[0] + $v : -1); free(real);',
    ),
    "lambda": ("", 'say("lambda", [k = $v](auto x) { return x + k + counter; }(3));'),
    "macro": ("#define TWICE(x) (helper(x) + helper(x + $v))", 'say("macro", TWICE(1));'),
    "line": ("", "say(__FILE__, __LINE__ + $v);"),
    "floats": ("", 'say("floats", static_cast<long>(counter * 0.25 * $v + 0.5));'),
    "rounding": (
        "static volatile float third = 1 + 1.f / 4096;",
        'float a = third * $v; printf("%a\\n", a * a - $v * $v * (1 + 1.f / 2048));',
    ),
    "type id": ("", 'say("id", library_of(&Id<$v % 4>::tag));'),
    "shared counter": ("", 'say("count", Id<$v % 4>::count());'),
    "string": ("", 'say("tag", which_tag(kTag<$v % 3>));'),
    "function address": ("", 'say("same", is_scaled(&scaled<$v % 3>));'),
    "registration": ("REGISTER($enrol, pass, $v);\nREGISTER($enrol, other, $n);", ""),
    "other header": ('#include "src/u4.h"', 'say("limit", kLimit4 + $v);'),
    "containers": (
        "#include <vector>",
        "std::vector<long> all($v, counter); all.push_back(1);"
        'try { say("vector", all.at(7)); } catch (...) { say("range", all.size()); }',
    ),
}

EXPRESSIONS = [
    "x + $v",
    "helper(x) * $v",
    "x + counter++ + $v",
    "quick$n(x) + kLimit$n + $v",
    "kConstant$n + kTable$n[0] + $v",
    "twin_a$next(x) + $v",
    "x > 2 ? body$n(x - 2) + $v : 1",
    "$v",
]

RAISING = [
    "throw Failure{$v};",
    "throw $v;",
    "throw Private{$v};",
    "if (x % 2) throw Failure{x};",
    "",
]

VIRTUALS = {
    0: ("", ""),
    1: ("int sides() const override;", "int Box$n::sides() const { return 4; }"),
    2: ("int colour() const override { return 7; }", ""),
    3: ("virtual int extra() const;", "int Box$n::extra() const { return 9; }"),
}

# Each kind of edit, with its weight and the knobs that it may turn.
KINDS = {
    "body": (30, ["expression", "case", "area", "name", "twin_a", "twin_b", "nothing", "farewell"]),
    "constant": (12, ["constant", "text", "table", "folded", "pointer", "variable"]),
    "static": (6, ["counter", "dormant"]),
    "virtual": (7, ["blob", "blob_virtual", "made"]),
    "exception": (7, ["raising", "handler", "guard"]),
    "thread-local": (1, ["per_thread"]),
    "header": (8, ["limit", "fields", "virtuals", "through", "quick"]),
    "comment": (1, ["comment"]),
    # Few others need a link.
    "linkage": (8, ["export", "export", "archive member"]),
    "part": (28, list(PARTS)),
}


def fill(text, /, **values):
    return Template(text).substitute(values)


def render_unit(n, knobs, of_member):
    following = min(n + 1, UNITS[-1])
    names = {"n": n, "next": following, "enrol": of_member if n == 3 else "enrol"}

    def pick(knob, choices):
        return fill(choices[knobs[knob] % len(choices)], v=knobs[knob], **names)

    parts = [
        [fill(text, v=knobs[part], **names) for text in PARTS[part]]
        for part in PARTS
        if knobs[part]
    ]
    declared, defined = VIRTUALS[knobs["virtuals"] % len(VIRTUALS)]
    values = {
        **{knob: value for knob, value in knobs.items() if knob.isidentifier()},
        **names,
        "includes": "\n".join(text for text, _ in parts if text.startswith("#include")),
        "declarations": "\n".join(text for text, _ in parts if not text.startswith("#include")),
        "statements": "\n  ".join(text for _, text in parts),
        "expression": pick("expression", EXPRESSIONS),
        "raising": pick("raising", RAISING),
        "handler": pick("handler", ["", 'catch (int code) { say("int", code + $v); }']),
        "nothing": pick("nothing", ["", 'say("something", $v);']),
        "pointer": pick("pointer", ["helper", "other_helper", "body$n", "twin_b$next"]),
        "made": pick("made", ["new Box$n", "new Box$n", "new Blob"]),
        "blob_virtual": pick("blob_virtual", ["", "int sides() const override { return $v; }"]),
        "table": ", ".join(str(knobs["table"] + i) for i in range(2 + knobs["table"] // 16)),
        "text": "t" + str(knobs["text"]) * (1 + knobs["text"] % 3),
        "fields": "long field = 0;" * (knobs["fields"] % 2),
        "virtuals": declared,
        "virtual_bodies": fill(defined, n=n),
        "twin_a": knobs["twin_a"] % 3,
        "twin_b": knobs["twin_b"] % 3,
        "onward": f"report{following}();" if following != n else "",
    }
    source = {1: "src/one/unit.cc", 2: "src/two/unit.cc"}.get(n, f"src/u{n}.cc")
    return {f"src/u{n}.h": fill(UNIT_H, **values), source: fill(UNIT_CC, **values)}


class Program:
    def __init__(self, seed, is_published=False):
        # A published library does not show when its link took the members of an archive, and its
        # commit does not hold what git ignores.
        self.of_member = "enrol_unordered" if is_published else "enrol"
        ignored = [] if is_published else ["ignored"]
        self.random = random.Random(seed)
        knobs = [knob for _, names in KINDS.values() for knob in names]
        self.state = {
            "shared": dict.fromkeys(["salt", "scale", "started", "lazy", *ignored], 1),
            "units": [{knob: self.value(knob, 0.3) for knob in knobs} for _ in UNITS],
            "mistake": None,
        }
        self.history = []

    def value(self, knob, chance=0.5):
        # The standard library is slow to compile.
        chance /= 3 if knob == "containers" else 1
        return 0 if knob in PARTS and self.random.random() > chance else self.random.randint(1, 20)

    def files(self):
        shared = self.state["shared"]
        files = {
            "BUILD.bazel": fill(BUILD, **shared),
            "exports.lds": "{ global: run; extra*; local: *; };\n",
            "src/base.h": fill(BASE_H, **shared),
            "src/base.cc": BASE_CC,
            "src/.gitignore": "ignored.h\n" if "ignored" in shared else "",
            "src/ignored.h": f"constexpr int kIgnored = {shared.get('ignored', 0)};\n",
            "src/lazy.cc": fill(LAZY_CC, of_member=self.of_member, **shared),
            "src/first.cc": fill(MAIN_CC, n=0),
            "src/second.cc": fill(MAIN_CC, n=4),
        }
        for n, knobs in enumerate(self.state["units"]):
            files.update(render_unit(n, knobs, self.of_member))
        if mistake := self.state["mistake"]:
            files["src/u0.cc"] += mistake
        return files

    def turn_knob(self):
        weights = [weight for weight, _ in KINDS.values()]
        (kind,) = self.random.choices(list(KINDS), weights)
        knob, n = self.random.choice(KINDS[kind][1]), self.random.choice(UNITS)
        self.state["units"][n][knob] = self.value(knob)
        return f"{kind} ({knob} of unit {n})"

    def edit(self):
        """Changes some file, and says how."""
        before = self.files()
        while True:
            kind = self.try_edit()
            if self.files() != before:
                return kind

    def try_edit(self):
        self.state["mistake"] = None
        draw = self.random.random()
        if draw < 0.1 and self.history:
            self.state = self.history.pop()
            return "undo"
        self.history.append(copy.deepcopy(self.state))
        if draw < 0.12:
            self.state["mistake"] = self.random.choice(
                ["int wrong() { return missing; }\n", "int body1(int) { return 0; }\n"]
            )
            return "mistake"
        if draw < 0.16:
            knob = self.random.choice(list(self.state["shared"]))
            self.state["shared"][knob] = self.random.randint(1, 20)
            return f"shared ({knob})"
        return ", ".join(self.turn_knob() for _ in range(3 if draw < 0.26 else 1))
