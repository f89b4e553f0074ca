from ninja import Router

from tenants.api import history, people, tenants, tokens

router = Router()
for area in (people, tokens, tenants, history):
    router.add_router("", area.router)
