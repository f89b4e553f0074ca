"""How long `akili up --demo` takes in a new home, how long a later start takes, and what the idle stack holds."""

import time

from benchmarks.harness import ReportRow, Timing, measure, options, report, stack, wait_until_idle


def main() -> None:
    given, start = options(__doc__), time.monotonic()

    def so_far() -> Timing:
        return Timing([time.monotonic() - start], peak_bytes=0)

    with stack("--demo", "--no-replay") as (running, _):
        rows = [ReportRow("the demo in a new home, once: the portal answers", so_far(), target="30 s")]
        running.wait_for_demo()
        rows.append(ReportRow("  every example has run", so_far(), target="30 s"))
        wait_until_idle()
        again = measure(running.start, repeat=given.repeat, before=running.stop)
        wait_until_idle()
        processes = [running.process, *running.process.children(recursive=True)]
        idle = sum(process.memory_full_info().pss for process in processes)
        rows.append(ReportRow(f"a later start; {idle / 1e6:.0f} MB (PSS) when idle", again, target="5 s, 1 GB"))
    report("Starting", rows)


if __name__ == "__main__":
    main()
