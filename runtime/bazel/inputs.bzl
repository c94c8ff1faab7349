"""Asks Bazel for everything that goes into a wheel, without packing the wheel.

Applied to a wheel's target, the aspect fills the output group `jaxstack_inputs`. Bazel builds
that group in the configurations that the wheel itself would use and reports each file's digest.
"""

def _targets_in(value):
    if type(value) == "dict":
        value = value.keys() + value.values()
    return [item for item in (value if type(value) == "list" else [value]) if type(item) == "Target"]

def _runfiles(target):
    runfiles = target[DefaultInfo].default_runfiles
    if not runfiles:
        return []
    links = runfiles.symlinks.to_list() + runfiles.root_symlinks.to_list()
    return runfiles.files.to_list() + [link.target_file for link in links]

def _packing_rule(target, ctx):
    """A rule that outputs the wheel: the inputs and command lines of its own actions."""
    own = {file: True for action in target.actions for file in action.outputs.to_list()}
    read = {file: True for action in target.actions for file in action.inputs.to_list()}

    # An action lists a tool, but not the files that the tool runs with.
    for name in dir(ctx.rule.attr):
        for dependency in _targets_in(getattr(ctx.rule.attr, name)):
            tool = dependency[DefaultInfo].files_to_run
            if tool and tool.executable in read:
                read.update({file: True for file in _runfiles(dependency)})

    # A rule that only forwards another rule's wheel has that wheel as its input.
    files = [file for file in read.keys() + target.files.to_list() if file not in own]
    commands = [[a.argv, a.env, a.content, a.substitutions] for a in target.actions]
    return [file for file in files if "/_middlemen/" not in file.path], commands

def _packing_program(target, ctx):
    """A program that writes the wheel under `bazel run`: its runfiles and fixed arguments."""
    files = target.files.to_list() + _runfiles(target)
    return files, [getattr(ctx.rule.attr, "args", []), getattr(ctx.rule.attr, "env", {})]

def _wheel_inputs(target, ctx):
    outputs_wheel = [file for file in target.files.to_list() if file.extension == "whl"]
    files, commands = (_packing_rule if outputs_wheel else _packing_program)(target, ctx)
    described = ctx.actions.declare_file(target.label.name + ".jaxstack_command")
    ctx.actions.write(described, json.encode(commands))
    return [OutputGroupInfo(jaxstack_inputs = depset(files + [described]))]

wheel_inputs = aspect(implementation = _wheel_inputs)
