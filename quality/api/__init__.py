from ninja import Router

from quality.api import incidents, results, slas, why

router = Router(tags=["quality"])
for module in (results, why, slas, incidents):
    router.add_router("", module.router)
