"""The site that joins the apps: settings, URLs, workers, the command and the local stack."""

import os

# Read once, when Arrow loads. Left alone, its allocator keeps freed huge pages: 50 MB more at a worker's peak.
os.environ.setdefault("MIMALLOC_ALLOW_THP", "0")
os.environ.setdefault("MIMALLOC_PURGE_DELAY", "10")
