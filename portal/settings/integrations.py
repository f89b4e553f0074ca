"""Outside systems. Each is off until its address is set."""

from portal.settings.environment import env
from portal.settings.ingest import UPLOAD_LOCATION

DAGSTER_URL: str = env.str("DAGSTER_URL", default="").rstrip("/")  # its web server, which then carries out all runs
DAGSTER_LOCATION: str = env.str("DAGSTER_LOCATION", default="akili")  # the name of our code location there
RUN_EXECUTOR = (
    "portal.integrations.dagster.launching.launch" if DAGSTER_URL else "products.runs.working.execution.execute"
)

OPENLINEAGE_URL: str = env.str("OPENLINEAGE_URL", default="")  # where events are posted, path included
OPENLINEAGE_API_KEY: str = env.str("OPENLINEAGE_API_KEY", default="")  # sent as a bearer token

OPENMETADATA_URL: str = env.str("OPENMETADATA_URL", default="").rstrip("/")  # without /api
OPENMETADATA_TOKEN: str = env.str("OPENMETADATA_TOKEN", default="")  # a bot's JWT

# A Spark Connect address for each tenant's slug. Spark is outside the sandbox, so there is none for all.
SPARK_URLS: dict[str, str] = env.json("SPARK_URLS", default={})
# A folder or an s3:// address that workers and Spark both reach.
SPARK_STAGING: str = env.str("SPARK_STAGING", default=f"{UPLOAD_LOCATION}/spark").rstrip("/")
SPARK_FROM_BYTES: int = env.int("SPARK_FROM_MB", default=10_000) * 10**6  # of input, for `engine: auto`
