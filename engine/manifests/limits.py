"""How large a product, and a file that it reads, may be. Each limit is a setting, read from the environment."""

import os
from dataclasses import dataclass

from engine.manifests.problems import InvalidValue


@dataclass(frozen=True)
class Limit:
    setting: str
    default: int
    unit: str

    @property
    def value(self) -> int:
        return int(os.environ.get(self.setting, self.default))

    def exceeded_error(self, subject: str) -> InvalidValue:
        return InvalidValue(
            f"{subject} is over the limit of {self.value:,} {self.unit}.",
            f"Make it smaller, or ask an operator to raise {self.setting}.",
            code="limit_exceeded",
        )


FILE_BYTES = Limit("AKILI_MAX_FILE_BYTES", 2**20, "bytes")
FOLDER_BYTES = Limit("AKILI_MAX_FOLDER_BYTES", 20 * 2**20, "bytes")
TEMPLATE_SECONDS = Limit("AKILI_MAX_TEMPLATE_SECONDS", 2, "seconds of processor time")
TEMPLATE_MEMORY = Limit("AKILI_MAX_TEMPLATE_MIB", 128, "MiB of memory")
NESTING = Limit("AKILI_MAX_NESTING", 50, "levels")
COLUMNS = Limit("AKILI_MAX_COLUMNS", 2000, "columns")
CHECKS = Limit("AKILI_MAX_CHECKS", 1000, "checks")
INPUTS = Limit("AKILI_MAX_INPUTS", 200, "inputs")
UNPACKED_BYTES = Limit("AKILI_MAX_UNPACKED_BYTES", 5 * 2**30, "bytes")
WORKBOOK_MEMORY = Limit("AKILI_MAX_WORKBOOK_MEMORY_BYTES", 2 * 2**30, "bytes")
