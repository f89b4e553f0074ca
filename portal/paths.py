"""Where the program's own files and its local state are."""

import os
from pathlib import Path

import platformdirs

_PACKAGE = Path(__file__).resolve().parent

# A wheel carries templates, static files and examples inside the package; a checkout has them beside it.
RESOURCES = _PACKAGE / "bundled" if (_PACKAGE / "bundled").is_dir() else _PACKAGE.parent


def home() -> Path:
    return Path(os.environ.get("AKILI_HOME") or platformdirs.user_data_dir("akili")).expanduser().resolve()


def taps() -> Path:
    return home() / "taps"
