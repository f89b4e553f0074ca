from ninja import Router

from quality.api import results

router = Router(tags=["quality"])
for module in (results,):
    router.add_router("", module.router)
