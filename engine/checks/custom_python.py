from collections.abc import Mapping
from pathlib import Path

import numpy
import pyarrow as pa

from engine.checks.results import Verdict, plain_record, shortened
from engine.checks.subject import OUTPUT, Subject
from engine.compute.errors import LogicError
from engine.manifests import CustomPythonCheck

FAILURE = "A Python check did not pass."


def judge(check: CustomPythonCheck, subject: Subject) -> Verdict:
    assert subject.script
    folder = Path.cwd()
    answer = subject.script.call("check", _frame(subject), dict(subject.context))
    with subject.script.blaming(folder):  # reading the answer may run more of the user's code
        passed, message, metadata = (
            answer.get(name) if isinstance(answer, Mapping) else getattr(answer, name, None)
            for name in ("passed", "message", "metadata")
        )
        if not isinstance(passed, bool | numpy.bool_):
            raise LogicError("check must return an object whose `passed` is True or False.", check.entrypoint)
        if not isinstance(metadata, Mapping):
            metadata = {} if metadata is None else {"value": metadata}
        return Verdict(passed=bool(passed), message=shortened(message or ""), metadata=plain_record(metadata))


def _frame(subject: Subject) -> object:
    import pandas

    table = subject.connection.sql(f"FROM {OUTPUT}").to_arrow_table()
    frame = table.to_pandas()
    for name, column in zip(table.column_names, table.columns, strict=True):
        if column.type == pa.int64() and column.null_count:  # pandas made floats of them, which rounds large ids
            frame[name] = column.to_pandas(types_mapper={pa.int64(): pandas.Int64Dtype()}.get)
    return frame
