telemetry:
  enabled: false

# The portal has already decided that a run may start, so Dagster needs no queue and no daemon.
run_coordinator:
  module: dagster.core.run_coordinator
  class: DefaultRunCoordinator
