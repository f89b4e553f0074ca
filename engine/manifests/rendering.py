"""Finds a product's Jinja templates, and has them rendered in the sandbox."""

import json
import threading
from collections.abc import Iterator, Mapping
from datetime import timedelta
from functools import lru_cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from pydantic import TypeAdapter

from engine.manifests import limits, macros
from engine.manifests.document import Document, PathStep
from engine.manifests.folders import Files
from engine.manifests.models.compute import Compute
from engine.manifests.models.quality import Check, CustomExpressionCheck, CustomSqlCheck, Quality
from engine.manifests.problems import Location, Problem
from engine.manifests.rendered import LOGIC, Rendered, Renderings, check_key
from engine.manifests.sql.templates import has_jinja

if TYPE_CHECKING:
    from engine.compute.jinja import RenderFailure, RenderRequest

_LIMITS = (limits.FILE_BYTES, limits.TEMPLATE_SECONDS, limits.TEMPLATE_MEMORY)
_BUSY_MACHINE = 10  # how many times its processor time a rendering may take by the clock
_children = threading.BoundedSemaphore(2)  # however many requests there are, templates take this many cores at most


class _NotRendered(Exception):
    """The machine is at fault, not the template."""


def render_templates(
    files: Files, documents: Mapping[str, Document], compute: Compute | None, quality: Quality | None
) -> Renderings | Problem:
    variables, entrypoint = (compute.vars, compute.entrypoint) if compute else ({}, "")
    written = {LOGIC: files.get(entrypoint, "")} if entrypoint.endswith(".sql") else {}
    paths: dict[str, tuple[PathStep, ...]] = {}
    for index, check in enumerate(quality.checks if quality else ()):
        for path, text in _sql_fields(check):
            key = check_key(check, path[-1])
            written[key], paths[key] = text, ("checks", index, *path)
    templates = {key: text for key, text in written.items() if has_jinja(text) or (variables and "{{" in text)}
    if not templates:
        return {}

    macro_files = [path for path in files if macros.is_macro_file(path)]
    if sum(len(files[path]) for path in macro_files) > limits.FILE_BYTES.value:
        return limits.FILE_BYTES.exceeded_error("All of macros/ together").at(Location(macro_files[0]))

    from engine.compute.jinja import RenderFailure, RenderRequest

    def locate(name: str, line: int) -> Location:
        if name in paths:
            return documents["quality.yaml"].locate_line(line, *paths[name])
        return Location(entrypoint if name == LOGIC else name, line)

    needed = tuple((path, files[path]) for path in macros.files_needed(templates.values(), files))
    settings = tuple((limit.setting, str(limit.value)) for limit in _LIMITS)
    try:
        result = _render(RenderRequest(tuple(templates.items()), needed, json.dumps(variables), settings))
    except _NotRendered as error:
        return Problem("not_rendered", locate(next(iter(templates)), 1), str(error), "Try again.")
    if not isinstance(result, RenderFailure):
        return result
    caller = f" It is called from {locate(*result.called_at)}." if result.called_at[0] != result.at[0] else ""
    return Problem(result.code, locate(*result.at), result.message + caller, result.fix)


def rendered_checks(quality: Quality | None, renderings: Renderings) -> tuple[Check, ...]:
    def rendered(check: Check) -> Check:
        keys = {path[-1]: check_key(check, path[-1]) for path, _ in _sql_fields(check)}
        update = {field: renderings[key].sql for field, key in keys.items() if key in renderings}
        if isinstance(check, CustomExpressionCheck):
            return check.model_copy(update={"config": check.config.model_copy(update=update)})
        return check.model_copy(update=update) if update else check

    return tuple(map(rendered, quality.checks if quality else ()))


def _sql_fields(check: Check) -> Iterator[tuple[tuple[str, ...], str]]:
    if isinstance(check, CustomSqlCheck):
        yield ("sql",), check.sql
        yield ("expect",), check.expect
    elif isinstance(check, CustomExpressionCheck):
        yield ("config", "expression"), check.config.expression


@lru_cache(maxsize=64)
def _render(request: "RenderRequest") -> "dict[str, Rendered] | RenderFailure":
    """A verdict on the templates is remembered."""
    from engine.compute.errors import LimitExceeded, LogicError, SandboxFault
    from engine.compute.jinja import RenderFailure, render
    from engine.compute.limits import Limits
    from engine.compute.log import OutputLog
    from engine.compute.sandbox import Sandbox

    patience = limits.TEMPLATE_SECONDS.value * _BUSY_MACHINE
    if not _children.acquire(timeout=patience):
        raise _NotRendered("Too many templates are being rendered just now.")
    allowed = Limits(limits.TEMPLATE_MEMORY.value * 2**20, timedelta(seconds=patience))
    try:
        with (
            TemporaryDirectory(prefix="akili-jinja-") as folder,
            Sandbox(partial(render, request), readable=(), folder=Path(folder), limits=allowed, log=OutputLog()) as box,
        ):
            return box.result(TypeAdapter(RenderFailure | dict[str, Rendered]))
    except (LimitExceeded, LogicError, SandboxFault) as error:
        if isinstance(error, SandboxFault) or allowed.is_out_of_time():
            raise _NotRendered(f"The template was not rendered. {error.message}") from error
        limit = limits.TEMPLATE_MEMORY if isinstance(error, LimitExceeded) else limits.TEMPLATE_SECONDS
        refusal, start = limit.exceeded_error("The template"), (request.templates[0][0], 1)
        return RenderFailure(refusal.code, refusal.message, refusal.fix, start, start)
    finally:
        _children.release()
