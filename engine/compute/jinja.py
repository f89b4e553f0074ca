"""Renders Jinja templates in Jinja's sandbox. Runs in the child, since Jinja has no limits of its own."""

import json
import math
import os
import re
import resource
import signal
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NoReturn, Self

from jinja2 import StrictUndefined, Template, TemplateSyntaxError, Undefined, UndefinedError, nodes, pass_context
from jinja2.sandbox import SandboxedEnvironment

from engine.compute.child import TaskContext
from engine.manifests import limits
from engine.manifests.problems import InvalidValue, quoted, suggest
from engine.manifests.rendered import Rendered

_NO_IMPORTS = "nothing can be imported or included, and the macros in macros/ are called by name"
_FROM_DBT = {
    "source": "Declare the source in inputs.yaml, and read it with ref('its-id').",
    "config": "Settings go in compute.yaml.",
    "is_incremental": "Write the full query: a run works out by itself what has changed.",
    "this": "Logic cannot read its own rows. A check reads them as {output}.",
    "run_started_at": "Write $run_started_at, without braces.",
    "partition_date": "Write $partition_date, without braces.",
    "env_var": "Declare a variable under vars in compute.yaml, and read it with var('its_name').",
}


@dataclass(frozen=True)
class RenderRequest:
    templates: tuple[tuple[str, str], ...]  # of (name, text)
    macros: tuple[tuple[str, str], ...]  # in the order in which to load them
    variables: str  # as JSON
    settings: tuple[tuple[str, str], ...]  # the limits, as the environment has them


@dataclass(frozen=True)
class RenderFailure:
    code: str
    message: str
    fix: str
    at: tuple[str, int]  # the name of a template or a macro file, and a line
    called_at: tuple[str, int]


def render(request: RenderRequest, _context: TaskContext) -> dict[str, Rendered] | RenderFailure:
    os.environ.update(request.settings)
    renderer = _Renderer(request)
    try:
        with _limited():
            return renderer.render()
    except Exception as error:
        return renderer.failure(error)


class _Placed(str):
    """Text that a template gave, with the line that gave it."""

    line = 1
    is_literal = False  # if so, each of its lines is one of the template's

    def __str__(self) -> Self:  # Jinja calls str() on all that it prints
        return self


def _place(_context: object, value: object, line: int, is_literal: bool) -> _Placed:
    if callable(value) and not isinstance(value, Undefined):
        raise InvalidValue("A macro is named here, but not called.", "Add brackets after it.", "invalid_template")
    placed = _Placed(value)
    placed.line, placed.is_literal = line, is_literal
    return placed


class _Renderer:
    def __init__(self, request: RenderRequest) -> None:
        self._request, self._variables = request, json.loads(request.variables)
        extensions = ["jinja2.ext.do", "jinja2.ext.loopcontrols"]
        self._jinja = SandboxedEnvironment(undefined=StrictUndefined, extensions=extensions, optimized=False)
        del self._jinja.globals["lipsum"], self._jinja.filters["random"]  # the same files must give the same SQL
        self._jinja.filters["_place"] = pass_context(_place)  # which keeps Jinja from calling it early
        self._names: dict[str, Any] = {**self._jinja.globals, "ref": _ref, "var": self._var}
        self._compiled: set[str] = set()
        self._current = ""
        self._room = limits.FILE_BYTES.value

    def render(self) -> dict[str, Rendered]:
        defined_in = dict.fromkeys(self._names, "Jinja")
        for path, text in self._request.macros:
            # All files share one mapping of names, so each sees what the others define.
            module = self._compile(path, text).make_module(self._names, shared=True)
            for name, value in vars(module).items():
                if not name.startswith("_") and defined_in.setdefault(name, path) != path:
                    message = f"{name} is defined in both {path} and {defined_in[name]}."
                    raise InvalidValue(message, "Rename one.", "repeated_name")
                self._names[name] = value
        return {key: self._run(self._compile(key, text)) for key, text in self._request.templates}

    def failure(self, error: Exception) -> RenderFailure:
        places = [
            (name, line)
            for frame, line in traceback.walk_tb(error.__traceback__)
            if (name := frame.f_code.co_filename) in self._compiled  # Jinja has put the templates' lines there
        ]
        if isinstance(error, TemplateSyntaxError):
            places = [(self._current, error.lineno)]
        places = places or [(self._current, 1)]
        explained = self._explain(error)
        return RenderFailure(explained.code, explained.message, explained.fix, places[-1], places[0])

    def _compile(self, name: str, text: str) -> Template:
        self._current = name
        tree = self._jinja.parse(text)
        for node in tree.find_all((nodes.Import, nodes.FromImport, nodes.Include, nodes.Extends)):
            raise TemplateSyntaxError(_NO_IMPORTS, node.lineno)
        for output in list(tree.find_all(nodes.Output)):
            output.nodes = [self._placed(each) for each in output.nodes]
        tree.set_environment(self._jinja)
        code = self._jinja.compile(tree, name, name)
        self._compiled.add(name)
        return Template.from_code(self._jinja, code, {})

    def _placed(self, node: nodes.Expr) -> nodes.Expr:
        where = [nodes.Const(node.lineno), nodes.Const(isinstance(node, nodes.TemplateData))]
        return nodes.Filter(node, "_place", where, [], None, None, lineno=node.lineno)

    def _run(self, template: Template) -> Rendered:
        """A line of SQL belongs to the template's line that gave its first word. For a macro's, that is the call."""
        pieces, lines, is_blank = [], [1], True
        for piece in template.generate(self._names):
            self._room -= len(piece.encode(errors="replace"))
            if self._room < 0:
                raise limits.FILE_BYTES.exceeded_error("The rendered SQL")
            if re.search("[\0\ud800-\udfff]", piece):
                raise InvalidValue("The template gives a character that is not text.", "Remove it.", "invalid_template")
            start, step = (piece.line, piece.is_literal) if isinstance(piece, _Placed) else (lines[-1], False)
            for offset, text in enumerate(piece.split("\n")):
                if offset:
                    lines.append(0)
                if is_blank or offset:
                    lines[-1], is_blank = start + offset * step, not text.strip()
            pieces.append(piece)
        return Rendered("".join(pieces), tuple(lines))

    def _var(self, name: str, *given: object, **named: object) -> object:
        if name in self._variables:
            return self._variables[name]
        for default in (*given, *named.values()):
            return default
        fix = suggest(str(name), self._variables, "Declare it under vars in compute.yaml, or give var a default.")
        raise InvalidValue(f"There is no variable {quoted(name)}.", fix, "unknown_template")

    def _explain(self, error: Exception) -> InvalidValue:
        if isinstance(error, InvalidValue):
            return error
        if isinstance(error, MemoryError):
            return limits.TEMPLATE_MEMORY.exceeded_error("The template")
        if isinstance(error, RecursionError):
            return InvalidValue("The template is nested too deeply.", "End the recursion sooner.", "limit_exceeded")
        complaint = str(getattr(error, "message", None) or error)[:300].rstrip(".")
        if isinstance(error, UndefinedError) and (name := re.fullmatch(r"'(\w+)' is undefined", complaint)):
            known = [each for each in self._names if not each.startswith("_")]
            fix = f"Write var('{name[1]}')." if name[1] in self._variables else _FROM_DBT.get(name[1])
            fix = fix or f"{suggest(name[1], known)} Or define it in macros/."
            return InvalidValue(f"There is no macro or variable {name[0].split()[0]}.", fix, "unknown_template")
        fix = "Correct it here. To keep braces as text, put them between {% raw %} and {% endraw %}."
        return InvalidValue(f"The template cannot be rendered: {complaint}.", fix, "invalid_template")


def _ref(name: str) -> str:
    return '"' + str(name).replace("-", "_").replace('"', '""') + '"'


@contextmanager
def _limited() -> Iterator[None]:
    """Processor time is counted, so that a busy machine gives the same verdict as an idle one."""

    def stop(*_: object) -> NoReturn:
        raise limits.TEMPLATE_SECONDS.exceeded_error("The template")

    seconds = limits.TEMPLATE_SECONDS.value
    signal.signal(signal.SIGPROF, stop)
    signal.setitimer(signal.ITIMER_PROF, seconds, 0.1)
    # One long call into C handles no signal, so the kernel ends that.
    last_second = math.ceil(time.process_time() + seconds + 0.5)
    resource.setrlimit(resource.RLIMIT_CPU, (last_second, last_second))
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
