"""A shop whose API wants OAuth2 tokens, each of which is good for a few calls."""

import base64

from products.connections.actions import update_connection
from products.connections.queries import get_connection
from tests.products.ingest.shops import Api


class OauthApi(Api):
    def __init__(self, request):
        super().__init__(request)
        server, calls_left = request.getfixturevalue("api"), {}
        client = {"token_url": f"{server.url}/token", "client_id": "shop", "client_secret": "client-secret"}
        config = {"auth_type": "oauth2", **client}
        update_connection(get_connection("source"), config=config, actor=request.getfixturevalue("admin"))

        def answer(path, query):
            kind, credential = server.requests[-1].headers["Authorization"].split()
            if path == "/v1/token" and (kind, base64.b64decode(credential)) == ("Basic", b"shop:client-secret"):
                calls_left[token := f"token-{len(calls_left)}"] = 2
                return {"access_token": token, "token_type": "Bearer"}
            if not calls_left.get(credential):
                return 401, {}, {"error": "invalid_client"}
            calls_left[credential] -= 1
            return self._answer(int(query["page"])) if query else {}

        server.answer = answer
