"""A stand-in for Superset's API that keeps what it is sent. It cannot show that Superset would accept it.

Like Superset, it wants a live token and its cookies, caps a page, and promises no order that was not asked for.
"""

import itertools
import json
import re
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit
from uuid import uuid4

COOKIES = {"balancer=node/1+", "session=.eJw-x.y"}


class SupersetStandIn(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.objects, self.ids = defaultdict(dict), itertools.count(1)
        self.tokens, self.largest_page, self.busy_for = set(), 100, 0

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
        status = self.status()
        body = json.dumps(self.answer(urlsplit(self.path), sent) if status == 200 else {}).encode()
        self.send_response(status)
        if "csrf_token" in self.path:
            for cookie in COOKIES:
                self.send_header("Set-Cookie", f"{cookie}; Expires=Fri, 01 Jan 2100 00:00:00 GMT; HttpOnly")
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST = do_PUT = do_DELETE = respond  # noqa: N815

    def status(self):
        if self.server.busy_for:
            self.server.busy_for -= 1
            return 429
        if "login" in self.path:
            return 200
        if self.headers["Authorization"].removeprefix("Bearer ") not in self.server.tokens:
            return 401
        return 200 if self.command == "GET" or set(self.headers.get("Cookie", "").split("; ")) >= COOKIES else 400

    def answer(self, url, sent):
        resource, number = re.fullmatch(r"/api/v1/(\D+?)(?:/search)?(?:/|/(\d+).*)?", url.path).groups()
        if resource == "security/login":
            self.server.tokens.add(token := uuid4().hex)
            return {"access_token": token}
        if resource == "security/csrf_token":
            return {"result": "token"}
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
        if asked["page"] % 2 and asked.get("order_column") != "id":
            found.reverse()
        size = min(asked["page_size"], self.server.largest_page)
        return {"count": len(found), "result": found[asked["page"] * size :][:size]}

    def log_message(self, *arguments):
        pass
