"""A stand-in for Superset's API that only keeps what it is sent. It cannot show that Superset would accept it."""

import itertools
import json
import re
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit


class SupersetStandIn(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.objects, self.ids = defaultdict(dict), itertools.count(1)

    def add(self, resource, **fields):
        made = {"id": next(self.ids), "extra": None, "user_ids": [], **fields}
        self.objects[resource][made["id"]] = made
        if resource == "dataset":
            database = self.objects["database"][made["database"]]["database_name"]
            view = {"name": f"[{database}].[{made['table_name']}](id:{made['id']})"}
            self.add("security/permissions-resources", permission={"name": "datasource_access"}, view_menu=view)
        return made

    def all(self, resource):
        return list(self.objects[resource].values())


class Handler(BaseHTTPRequestHandler):
    def respond(self):
        sent = json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "{}")
        body = json.dumps(self.answer(urlsplit(self.path), sent)).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST = do_PUT = do_DELETE = respond  # noqa: N815

    def answer(self, url, sent):
        resource, number = re.fullmatch(r"/api/v1/(\D+?)(?:/search)?(?:/|/(\d+).*)?", url.path).groups()
        if resource in ("security/login", "security/csrf_token"):
            return {"access_token": "token", "result": "token"}
        objects = self.server.objects[resource]
        if self.command == "DELETE":
            return objects.pop(int(number))
        if number:
            objects[int(number)].update(sent)
            return objects[int(number)]
        if self.command == "POST":
            return self.server.add(resource, **sent)
        asked = json.loads(parse_qs(url.query)["q"][0])
        found = [
            each
            for each in objects.values()
            if all(each[test["col"]] in (test["value"], [test["value"]]) for test in asked["filters"])
        ]
        return {"count": len(found), "result": found[asked["page"] * asked["page_size"] :][: asked["page_size"]]}

    def log_message(self, *arguments):
        pass
