"""The names that a program may rely on: commands, options, functions, attributes, routes and columns."""

import inspect

import kembench
from kembench.cli import parser
from kembench_api.app import create_app
from kembench_results.store import Store
from support import cli


def commands(command, words="kembench"):
    yield words
    for one in command.params:
        yield from (f"{words} {name}" for name in (*one.opts, *one.secondary_opts) if name.startswith("-"))
    for name, below in getattr(command, "commands", {}).items():
        yield from commands(below, f"{words} {name}")


def attributes(name, value, seen):
    """Of an object, and of those of ours that it holds."""
    if isinstance(value, list | tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from attributes(f"{name}[]", item, seen)
    elif type(value).__module__.startswith("kembench") and name not in seen:
        seen.add(name)
        inherited = {
            one
            for base in type(value).__mro__
            if not base.__module__.startswith("kembench")
            for one in dir(base)
        }
        for attribute in (one for one in dir(value) if not one.startswith("_") and one not in inherited):
            member = getattr(value, attribute)
            yield from callables(f"{name}.{attribute}", member)
            yield from attributes(f"{name}.{attribute}", member, seen)


def callables(name, value):
    yield name
    if inspect.isroutine(value) or (inspect.isclass(value) and not issubclass(value, Exception)):
        for place, one in enumerate(inspect.signature(value).parameters.values()):
            positional = one.kind is one.POSITIONAL_OR_KEYWORD
            yield f"{name}({place}: {one.name})" if positional else f"{name}({one.name})"


def routes():
    with Store() as store:
        described = create_app(store).openapi()
    for path, methods in described["paths"].items():
        for method, route in methods.items():
            yield f"{method.upper()} {path}"
            yield from (f"{method.upper()} {path} {one['name']}" for one in route.get("parameters", ()))
    for schema in described["components"]["schemas"].values():
        yield from (f"API field {field}" for field in schema.get("properties", ()))


def surface(file):
    """`file` is a run file."""
    found = {*commands(parser()), *routes()}
    for name in kembench.__all__:
        found.update(callables(f"kembench.{name}", getattr(kembench, name)))
    run = kembench.load(file)
    found.update(attributes("run", run, set()), attributes("table", kembench.table(run), set()))
    for options in ((), ("--samples",), ("--table", "times"), ("--table", "resources")):
        header = cli.kembench("export", file, *options).stdout.partition("\n")[0]
        found.update(f"CSV {' '.join(options)}: {column}" for column in header.split(","))
    return found
