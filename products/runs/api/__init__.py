from ninja import Router

from products.runs.api import days, dead_letters, runs

router = Router(tags=["runs"])
for part in (runs, days, dead_letters):
    router.add_router("", part.router)
