"""One shop's orders, kept in a real source of each strategy and changed through one interface.

`orders` is the truth, under the names that logic reads. `names` are the source's own names for the columns it has.

To put a source under the contract (test_contract.py), subclass `Shop`, here or in a module named `*_shop.py`.
Register the connection `source`, set `described`, and write `_write`, `_remove` and `_alter`, or else `offer`.
"""

import csv
import io
import itertools
from importlib import import_module
from pathlib import Path

from tests.support.products import connector_input, upload_input

COLUMNS = {"id": "integer", "amount": "integer", "note": "string"}  # what the logic reads
_SQL_TYPES = {"note": "varchar(20)"}


class Shop:
    connector_types = ()  # the sources that it stands for
    is_pulled = True
    checks_secrets = True  # false for a stand-in that lets anyone in
    failures = ()  # the names of methods that make the source answer in part, until `recover`

    def __init__(self, request):
        self.orders, self.versions = {}, itertools.count(1)
        self.names = {name: name for name in (*COLUMNS, "version", "unread")}

    def put(self, *ids, **values):
        for id in ids:
            version = next(self.versions)
            usual = {"id": id, "amount": 10 * version, "note": None if id % 3 else f"n{version}", "version": version}
            self.orders[id] = usual | values
            self._write(id)

    def delete(self, *ids):
        for id in ids:
            del self.orders[id]
            self._remove(id)

    def clear(self):
        self.delete(*self.orders)

    def rename(self, column, name):
        self._alter(f"RENAME COLUMN {self.names[column]} TO {name}")
        self.names[column] = name

    def add(self, column):
        self._alter(f"ADD COLUMN {column} int")
        self.names[column] = column

    def drop(self, column):
        self._alter(f"DROP COLUMN {self.names.pop(column)}")
        self.orders = {id: order | {column: None} for id, order in self.orders.items()}

    def record(self, id):
        """An order as the source spells it."""
        order = self.orders[id]
        return {name: order.get(column, order["version"]) for column, name in self.names.items()}

    def truth(self):
        return [{column: self.orders[id][column] for column in COLUMNS} for id in sorted(self.orders)]

    def offer(self, input):
        """Called before each run."""

    def recover(self):
        pass

    def reshape(self, dice):
        """Change something that must make no difference to the rows."""

    def _write(self, id):
        pass

    def _remove(self, id):
        pass

    def _alter(self, change):
        pass


class Table(Shop):
    connector_types = ("postgres",)
    strategy, server, config = "full_refresh", "pg", {}
    failures = ("hide_rows", "revoke")

    def __init__(self, request):
        super().__init__(request)
        self.run = request.getfixturevalue(self.server).run
        if self.server == "pg":
            request.getfixturevalue("reader")
        columns = ", ".join(f"{name} {_SQL_TYPES.get(name, 'int')}" for name in self.names)
        self.run(f"CREATE TABLE orders ({columns}, PRIMARY KEY (id))")
        self.described = connector_input("orders", "source", self.strategy, **self.config)

    def clear(self):
        self.orders = {}
        self.run("TRUNCATE orders")

    def hide_rows(self):
        self._alter("ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY")
        self.run(f"CREATE POLICY odd ON orders USING ({self.names['id']} % 2 = 1)")

    def revoke(self):
        self.run("REVOKE SELECT ON orders FROM CURRENT_USER")

    def recover(self):
        self._alter("DISABLE ROW LEVEL SECURITY")
        self.run("DROP POLICY IF EXISTS odd ON orders", "GRANT SELECT ON orders TO CURRENT_USER")

    def reshape(self, dice):
        self._alter(f"ALTER {self.names['amount']} TYPE {dice.choice(['int', 'bigint'])}")

    def _write(self, id):
        record = self.record(id)
        values = ", ".join("NULL" if value is None else repr(value) for value in record.values())
        self._remove(id)
        self.run(f"INSERT INTO orders ({', '.join(record)}) VALUES ({values})")

    def _remove(self, id):
        self.run(f"DELETE FROM orders WHERE {self.names['id']} = {id}")

    def _alter(self, change):
        self.run(f"ALTER TABLE orders {change}")


class Incremental(Table):
    strategy, config = "incremental", {"cursor_field": "version", "primary_key": "id", "deletes": "apply"}


class IncrementalMysql(Incremental):
    connector_types = ("mysql",)
    server, failures = "mariadb", ()

    def reshape(self, dice):
        self._alter(f"MODIFY {self.names['amount']} {dice.choice(['int', 'bigint'])}")


class Log(Table):
    strategy, config = "cdc", {"primary_key": "id"}
    failures = ("hide_rows",)


class Topic(Shop):
    connector_types = ("kafka", "redpanda")

    def __init__(self, request):
        super().__init__(request)
        self.topic = request.getfixturevalue("topic")
        self.described = connector_input("orders", "source", "event", topic=self.topic.name, primary_key="id")

    def reshape(self, dice):
        self.topic.send(dice.choice(["<html>", '{"ping": 1}', '{"id": ']))

    def _write(self, id):
        self.topic.send(_without_nulls(self.record(id)), key=str(id), partition=id % 2)

    def _remove(self, id):
        self.topic.send(None, key=str(id), partition=id % 2)


class Api(Shop):
    connector_types = ("http",)
    failures = ("lose_last_page", "end_early", "report_errors", "repeat_a_page")

    def __init__(self, request):
        super().__init__(request)
        server, self.page_size, self._answer = request.getfixturevalue("api"), 4, self._page
        request.getfixturevalue("register")("http", base_url=server.url, auth_type="bearer", token="a-token")

        def answer(path, query):
            if server.requests[-1].headers["Authorization"] != "Bearer a-token":
                return 401, {}, {}
            return self._answer(int(query["page"])) if query else {}

        server.answer = answer
        paging = {"pagination": {"type": "page"}, "records_path": "rows"}
        self.described = connector_input("orders", "source", "api_poll", url="/orders", method="GET", **paging)

    def lose_last_page(self):
        self._answer = lambda page: self._page(page) if self._page(page + 1)["rows"] else (404, {}, {})

    def end_early(self):
        self._answer = lambda page: self._page(page) | ({} if self._page(page + 1)["rows"] else {"rows": []})

    def report_errors(self):
        self._answer = lambda page: {"rows": self._page(page)["rows"][1:], "errors": [{"message": "A shard is down"}]}

    def repeat_a_page(self):
        self.page_size, self._answer = 1, lambda page: self._page(1 if page == 2 else page)

    def recover(self):
        self._answer = self._page

    def reshape(self, dice):
        self.page_size = dice.randint(1, 9)

    def _page(self, page):
        ids = sorted(self.orders)[(page - 1) * self.page_size : page * self.page_size]
        return {"rows": [_without_nulls(self.record(id)) for id in ids], "total": len(self.orders)}


class Uploads(Shop):
    connector_types = ("uploads",)
    is_pulled = False
    failures = ("cut_short",)

    def __init__(self, request):
        super().__init__(request)
        self.described, self._is_cut = upload_input("orders", footer_rows=0), False

    def offer(self, input):
        text = self.as_csv(self.orders)
        input.send(text.rpartition(",")[0] if self._is_cut else text)

    def cut_short(self):
        self._is_cut = True

    def recover(self):
        self._is_cut = False

    def reshape(self, dice):
        self.names = dict(dice.sample(list(self.names.items()), len(self.names)))

    def as_csv(self, ids):
        text = io.StringIO()
        writer = csv.DictWriter(text, self.names.values())
        writer.writeheader()
        writer.writerows(map(self.record, ids))
        return text.getvalue()


class Bucket(Uploads):
    connector_types = ("s3",)
    is_pulled, checks_secrets, failures = True, False, ()

    def __init__(self, request):
        super().__init__(request)
        self.bucket, config = request.getfixturevalue("bucket"), {"path": "*.csv", "format": "csv", "footer_rows": 0}
        self.described = connector_input("orders", "source", "full_refresh", **config)

    def offer(self, input):
        for part in range(2):
            self.bucket.put(f"exports/{part}.csv", self.as_csv(id for id in self.orders if id % 2 == part))


def _without_nulls(record):
    return {name: value for name, value in record.items() if value is not None}


STRATEGIES = (Table, Incremental, Log, Topic, Api, Uploads)


def every_shop():
    for module in Path(__file__).parent.glob("*_shop.py"):
        import_module(f"{__package__}.{module.stem}")
    kinds = [Shop]
    for kind in kinds:
        kinds += [each for each in kind.__subclasses__() if each not in kinds]
    return [kind for kind in kinds if kind.connector_types]


class Followed:
    """A shop, and an input that reads it."""

    def __init__(self, shop, make_input):
        self.shop, self.input = shop, make_input(shop.described, columns=COLUMNS)

    def sync(self):
        self.shop.offer(self.input)
        return self.input.sync()

    def rows(self):
        return self.input.stored().select(COLUMNS).sort_by("id").to_pylist()

    def configure(self, **config):
        self.shop.described["ingestion_config"] |= config
        self.input.redeploy(self.shop.described, columns=COLUMNS)

    @property
    def last_batch(self):
        return self.input.state.batches.latest("pk")
