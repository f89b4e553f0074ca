"""The taps that an operator has allowed. Each is a folder that holds its packages and a description."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

from engine.sources.confined import Program

_DESCRIPTION = "tap.json"


@dataclass(frozen=True)
class Tap:
    folder: Path
    package: str
    version: str
    entry_point: str
    settings: dict[str, Any]  # a JSON Schema

    @classmethod
    def read(cls, folder: Path) -> Self:
        return cls(folder, **json.loads((folder / _DESCRIPTION).read_text()))

    def save(self) -> None:
        described = {name: value for name, value in asdict(self).items() if name != "folder"}
        (self.folder / _DESCRIPTION).write_text(json.dumps(described, indent=2))

    @property
    def name(self) -> str:
        """Its `connector_type`."""
        return self.folder.name

    @property
    def packages(self) -> Path:
        return self.folder / "packages"

    def program(self, *arguments: str, secrets: Sequence[str] = (), **files: str) -> Program:
        options = {f"--{name}": text for name, text in files.items()}
        return Program(self.name, self.entry_point, [self.packages], secrets, arguments, options)


def tap_folders(root: Path) -> list[Path]:
    return sorted(file.parent for file in root.glob(f"tap-*/{_DESCRIPTION}"))
