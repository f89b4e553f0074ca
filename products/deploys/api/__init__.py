from ninja import Router

from products.deploys.api import lifecycle, plans, versions

router = Router(tags=["deploys"])
for module in (plans, versions, lifecycle):
    router.add_router("", module.router)
