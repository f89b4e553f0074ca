from django.db.models.expressions import RawSQL

from products.registry.copies import ErasureScope, holds_rows
from products.runs import held_rows
from products.runs.actions.cleanup import clear_staging, erase_copied_values
from products.runs.actions.erasing import rerun_held
from products.runs.models import Run

# Without its inputs' editions, a table's next run is a full one: it cannot build on rows that were taken from it.
_BARE_PINS = """
SELECT jsonb_agg(pin - '{detail,position_before,position_after,fitness,edition}'::text[] ORDER BY place)
FROM jsonb_array_elements(pins_json) WITH ORDINALITY AS pins(pin, place)
"""


@holds_rows("Logs, errors, check messages and samples of runs", while_paused=True)
def erase_run_details(scope: ErasureScope) -> None:
    """All of them go, since a message can quote a person's name without their key."""
    runs = Run.objects.filter(table__in=scope.tables)
    erase_copied_values(runs)
    runs.exclude(pins_json=[]).update(pins_json=RawSQL(_BARE_PINS, []))
    runs.filter(staged__isnull=False).update(staged=None)


@holds_rows("Rows that a failed check holds back", while_paused=True)
def erase_held_rows(scope: ErasureScope) -> None:
    rerun_held(scope.tables)
    held_rows.erase_holds(scope.tables)


@holds_rows("Files of runs that were cut short")
def erase_abandoned_files(scope: ErasureScope) -> None:
    clear_staging()
    held_rows.erase_unrecorded_holds(scope.settled_at)
