"""Builds products on their fixtures, and on the rows of those that were built before them."""

import tempfile
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from datetime import date, timedelta
from pathlib import Path
from typing import Any

from engine.manifests import CONTRACT_CHECK, Definition
from engine.pipeline import BuildRequest, BuildResult, ComputeError, DayRange, build, fixtures
from engine.rows import Rows
from engine.workspace import Workspace
from portal.cli.output import CommandError, echo


@dataclass(frozen=True)
class Subject:
    folder: Path
    definition: Definition
    upstreams: Mapping[str, Path]  # the folders of those that are tested too, by input id or reference


@dataclass(frozen=True)
class _Built:
    definition: Definition
    rows: Rows
    has_given_rows: bool  # from --input, directly or through its inputs


@dataclass
class LocalBuilds:
    work: Workspace
    given: Mapping[str, Path]  # files in place of fixtures
    day: date | None
    allow_unsandboxed_python: bool
    _built: dict[Path, _Built] = field(default_factory=dict)  # those that a run would have published

    def why_skipped(self, subject: Subject) -> str | None:
        """A product that has tests of its own is not skipped for a missing fixture: that fails it."""
        files, upstreams = self._files(subject), subject.upstreams
        for name in (each.id for each in subject.definition.inputs if each.id not in files):
            if name in upstreams and upstreams[name] not in self._built:
                return f"it reads {name}, which was skipped or failed."
            if name not in upstreams and not (subject.folder / "tests").is_dir():
                return f"it has no tests/fixtures/{name}.csv."
        return None

    def test(self, subject: Subject, output: Path | None) -> dict[str, Any]:
        """Its report. Raises CommandError if it cannot be built."""
        files = self._files(subject)
        unfilled = {name: folder for name, folder in subject.upstreams.items() if name not in files}
        fed = {name: self._built[folder] for name, folder in unfilled.items() if folder in self._built}
        has_given_rows = bool(self.given.keys() & files.keys()) or any(each.has_given_rows for each in fed.values())
        expected = None if has_given_rows else subject.folder / "tests" / "expected.csv"
        try:
            job = self._job(subject.definition, files, fed)
            report = _build_report(self.work, job, built := build(job), expected, output)
        except fixtures.FixtureError as problem:
            raise CommandError(str(problem)) from None
        except ComputeError as error:
            if error.log:
                echo(error.log.rstrip(), err=True)
            problem_json = {"passed": False, "detail": error.message, "file": error.file, "line": error.line}
            raise CommandError(str(error), problem_json | {"log": error.log}) from None
        if built.passed:
            self._built[subject.folder] = _Built(subject.definition, built.rows, has_given_rows)
        return report | {"fed_by": sorted(fed)}

    def _job(self, definition: Definition, files: Mapping[str, Path], fed: Mapping[str, _Built]) -> BuildRequest:
        work, day = self.work, self.day if definition.day_by_day else None
        unfed = replace(definition, inputs=tuple(each for each in definition.inputs if each.id not in fed))
        inputs = {each.id: fed[each.id].rows for each in definition.inputs if each.id in fed}
        return BuildRequest(
            definition=definition,
            inputs=inputs | fixtures.read_inputs(work, unfed, files),
            references={
                name: fed[name].rows if name in fed else fixtures.read_rows(work, files[name], definition.output)
                for name in definition.references
                if name in fed or name in files
            },
            folder=Path(tempfile.mkdtemp(dir=work.folder)) / "build",
            tenant_id="local",
            day=day,
            slices={
                each.id: DayRange(column, day + timedelta(each.window[0]), day + timedelta(each.window[1]))
                for each in definition.product_inputs
                if day and each.window and each.id in fed and (column := fed[each.id].definition.output.partition_field)
            },
            allow_unsandboxed_python=self.allow_unsandboxed_python,
        )

    def _files(self, subject: Subject) -> dict[str, Path]:
        names = names_read(subject.definition)
        try:
            found = {name: self.given.get(name) or fixtures.find_fixture(subject.folder, name) for name in names}
        except fixtures.FixtureError as problem:
            raise CommandError(str(problem)) from None
        return {name: path for name, path in found.items() if path}


def names_read(definition: Definition) -> list[str]:
    return [*(each.id for each in definition.inputs), *definition.references]


def _build_report(
    work: Workspace, job: BuildRequest, built: BuildResult, expected: Path | None, output: Path | None
) -> dict[str, Any]:
    declared = job.definition.output
    fits = all(result.type != CONTRACT_CHECK for result in built.results)
    differences = None
    if fits and expected and expected.is_file():
        missing, unexpected = fixtures.compare(work, built.rows, expected, declared)
        differences = {"missing": asdict(missing), "unexpected": asdict(unexpected)}
    if fits and output:
        try:
            fixtures.save(work, built.rows, declared, output)
        except OSError as error:
            raise CommandError(f"{output} cannot be written: {error.strerror}.") from None
    return {
        "product": job.definition.name,
        "passed": built.passed and not any(side["count"] for side in (differences or {}).values()),
        "rows": built.row_count,
        "checks": [asdict(result) for result in built.results],
        "expected": differences,
        "without_fixture": [name for name in job.definition.references if name not in job.references],
        "output": str(output) if fits and output else None,
        "log": built.log,
    }
