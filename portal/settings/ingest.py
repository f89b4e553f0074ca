"""Uploads and connections."""

from django.core.exceptions import ImproperlyConfigured

from portal import paths
from portal.settings.environment import env
from portal.settings.serving import LAKE_CATALOG, LAKE_WAREHOUSE

UPLOAD_MAX_BYTES = env.int("UPLOAD_MAX_BYTES", default=5 * 2**30)
# Where a file waits for its run: a folder or an s3:// address, reached with the lake's properties.
UPLOAD_LOCATION = env.str("UPLOAD_LOCATION", default="").rstrip("/")
if not UPLOAD_LOCATION:
    if LAKE_CATALOG.startswith(("http://", "https://")):
        raise ImproperlyConfigured(
            "Set AKILI_UPLOAD_LOCATION to a folder or an s3:// address that the web servers and workers all reach. "
            "With a REST catalog, the warehouse is only a name, so uploads cannot wait in it."
        )
    UPLOAD_LOCATION = f"{LAKE_WAREHOUSE.rstrip('/')}/uploads"
FILE_UPLOAD_HANDLERS = [
    "products.ingest.storage.SizeLimit",
    "django.core.files.uploadhandler.MemoryFileUploadHandler",
    "django.core.files.uploadhandler.TemporaryFileUploadHandler",
]

TAPS_FOLDER = paths.taps()

# Clouds keep their machines' credentials at a link-local address, so this is apart from private ones.
ALLOW_LINK_LOCAL_ADDRESSES = env.bool("ALLOW_LINK_LOCAL_ADDRESSES", default=False)
CDC_LAG_WARNING_BYTES = env.int("CDC_LAG_WARNING_MB", default=1024) * 2**20  # of log that a slot holds back
CDC_KEPT_BYTES = env.int("CDC_KEPT_MB", default=256) * 2**20  # of changes that wait for one input
