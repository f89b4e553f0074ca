"""Put the uv that uv.lock names at the given path. It needs nothing but Python, which may have no pip."""

import hashlib
import io
import platform
import sys
import tomllib
import urllib.request
import zipfile
from pathlib import Path

lock = tomllib.loads((Path(__file__).parent.parent / "uv.lock").read_text())
wheels = next(package["wheels"] for package in lock["package"] if package["name"] == "uv")
system = "macosx" if sys.platform == "darwin" else "manylinux"
wheel = next(each for each in wheels if system in each["url"] and f"_{platform.machine()}." in each["url"])

with urllib.request.urlopen(wheel["url"], timeout=300) as response:
    content = response.read()
if f"sha256:{hashlib.sha256(content).hexdigest()}" != wheel["hash"]:
    sys.exit(f"{wheel['url']} does not have the hash that uv.lock records.")

archive = zipfile.ZipFile(io.BytesIO(content))
target = Path(sys.argv[1])
target.write_bytes(archive.read(next(name for name in archive.namelist() if name.endswith("/scripts/uv"))))
target.chmod(0o755)
