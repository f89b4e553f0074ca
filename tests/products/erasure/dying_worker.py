"""Does a tenant's erasures, and is killed just after its first call of a function: `TENANT DOTTED.NAME`."""

import os
import pkgutil
import signal
import sys

import django


def main(tenant_id, target):
    django.setup()
    from products.erasure.tasks import advance_erasure

    path, _, name = target.rpartition(".")
    owner = pkgutil.resolve_name(path)
    real = getattr(owner, name)

    def dying(*args, **kwargs):
        real(*args, **kwargs)
        os.kill(os.getpid(), signal.SIGKILL)

    setattr(owner, name, dying)
    advance_erasure(tenant_id)


if __name__ == "__main__":
    main(*sys.argv[1:])
