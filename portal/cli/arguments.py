"""The arguments that many commands take."""

from pathlib import Path
from typing import Annotated

import typer

ProductName = Annotated[str, typer.Argument(metavar="PRODUCT", help="Its name, or domain.name.")]
Folders = Annotated[
    list[Path],
    typer.Argument(exists=True, file_okay=False, metavar="DIR...", help="Product folders, or folders that hold them."),
]
