"""`make bench`: every topic in turn, or those named. A topic that fails does not stop the others."""

import argparse
import pkgutil
import subprocess
import sys
import time
from pathlib import Path

HERE = Path(__file__).parent
NOT_TOPICS = ("__main__", "costs", "harness")
TOPICS = [each.name for each in pkgutil.iter_modules([str(HERE)]) if not each.ispkg and each.name not in NOT_TOPICS]

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("topics", nargs="*", metavar="TOPIC", help=f"any of {', '.join(TOPICS)}")
known, passed_on = parser.parse_known_args()
failed = []
for topic in known.topics or TOPICS:
    print(f"\n== {topic}", flush=True)
    start = time.monotonic()
    if subprocess.call([sys.executable, "-u", "-m", f"benchmarks.{topic}", *passed_on], cwd=HERE.parent):
        failed.append(topic)
    print(f"== {topic} took {time.monotonic() - start:.0f} s", flush=True)
if failed:
    sys.exit(f"Failed: {', '.join(failed)}")
