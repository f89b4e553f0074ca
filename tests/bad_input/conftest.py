from tests.access_cases.stage import stage  # noqa: F401
from tests.bad_input.tally import pytest_terminal_summary, tally  # noqa: F401
from tests.bad_input.visits import visitor  # noqa: F401
