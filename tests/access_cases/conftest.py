from tests.access_cases.stage import stage  # noqa: F401
from tests.bad_input.tally import tally  # noqa: F401
from tests.bad_input.visits import visitor  # noqa: F401
