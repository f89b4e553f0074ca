"""What people and source systems do to the mesh while faults strike."""

import itertools
from concurrent.futures import ThreadPoolExecutor

from tests.faults import model
from tests.faults.api import NoResponse
from tests.support.waiting import wait_until


class Workload:
    def __init__(self, api, source, model, random, start_upkeep):
        self._api, self._source, self._model, self.random = api, source, model, random
        self._start_upkeep = start_upkeep
        self._numbers = itertools.count(1)  # each id and amount is new, so that no change can pass for another

    def set_up(self, *, source, webhook_url):
        orders = dict.fromkeys([1, *model.OLD_ORDER_IDS], 0)
        self._source.execute(f"""
            CREATE TABLE orders (id integer PRIMARY KEY, amount integer, changed bigserial);
            CREATE TABLE stock (id integer PRIMARY KEY, amount integer);
            INSERT INTO orders SELECT unnest(ARRAY{list(orders)}), 0; INSERT INTO stock VALUES (1, 0)
        """)
        self._model.amounts |= {"orders": orders, "stock": {1: 0}}
        self._api.post(
            "/connections", json={"name": "shop", "connector_type": "postgres", "config": source, "all_teams": True}
        )
        self._api.post("/channels", json={"name": "hook", "kind": "webhook", "url": webhook_url})
        self._api.post("/channels", json={"name": "mail", "kind": "email", "recipients": ["ops@example.com"]})
        self._deploy_plan(self._plan([*model.sources(), *model.chain(0, 0)]))
        self.upload()
        for name in ("orders", "stock"):
            self._api.post(f"/products/{name}/run", json={})

    def upload(self):
        self._send(self._payment())

    def upload_two_at_once(self):
        first, second = self._payment(), self._payment()
        # Either may be published alone.
        del self._model.amounts["payments"][first]
        self._model.recompute()
        self._model.amounts["payments"][first] = first
        self._model.recompute()
        with ThreadPoolExecutor() as pool:
            list(pool.map(self._send, (first, second)))

    def write_orders(self):
        self._write("orders", {key: next(self._numbers) for key in self.random.sample(range(1, 9), 2)})

    def merge_orders(self):
        """Four new orders, and a change to one of the last four, whose file so loses a fifth of its rows at most."""
        newest = max(self._model.amounts["orders"])
        return self._write("orders", {key: next(self._numbers) for key in range(newest, newest + 5)})

    def compact(self):
        """The second merge leaves the first one's file worth rewriting."""
        for _ in range(2):
            self._wait_for_end(f"/runs/{self.merge_orders()['id']}", "finished_at")
        self._start_upkeep()

    def write_stock(self):
        kept, changed, gone = self.random.sample(model.STOCK_IDS, 3)
        self._write("stock", {kept: next(self._numbers), changed: next(self._numbers)}, gone=gone)

    def write_bad_batch(self):
        """A batch with one good row, and one that fails a blocking check."""
        self._write(self.random.choice(["orders", "stock"]), {1: model.LIMIT + 1, 2: next(self._numbers)})

    def fix_bad_batch(self):
        self._write("stock" if self._model.blocked == "stock" else "orders", {1: next(self._numbers)})

    def deploy(self):
        [plan] = self._editions(1).values()
        assert self._deploy_plan(plan) == "succeeded"

    def deploy_new(self, folders):
        assert self._deploy_plan(self._plan(folders)) == "succeeded"

    def deploy_two_at_once(self):
        plans = self._editions(2)
        with ThreadPoolExecutor() as pool:
            ends = dict(zip(plans, pool.map(self._deploy_plan, plans.values()), strict=True))
        [self._model.edition] = [edition for edition, end in ends.items() if end == "succeeded"]
        self._model.recompute()

    def _payment(self):
        number = next(self._numbers)
        self._model.amounts["payments"][number] = number
        self._model.recompute()
        return number

    def _send(self, number):
        file = ("payments.csv", f"id,amount\n{number},{number}\n")
        self._api.post("/products/payments/inputs/rows/uploads", fields={"file": file})

    def _write(self, table, amounts, *, gone=0):
        self._model.amounts[table].update(amounts)
        self._model.amounts[table].pop(gone, None)
        self._model.recompute()
        renewed = "amount = excluded.amount" + (", changed = excluded.changed" if table == "orders" else "")
        rows = ", ".join(map(str, amounts.items()))
        self._source.execute(f"""
            INSERT INTO {table} VALUES {rows} ON CONFLICT (id) DO UPDATE SET {renewed};
            DELETE FROM {table} WHERE id = {gone}
        """)
        # The portal must find the change log's news by itself.
        return self._api.post("/products/orders/run", json={}) if table == "orders" else None

    def _editions(self, count):
        """Rival plans for the next version."""
        self._model.release += 1
        plans = {}
        for edition in itertools.islice(self._numbers, count):
            self._model.edition = edition
            self._model.recompute()
            plans[edition] = self._plan(model.chain(self._model.release, edition))
        return plans

    def _plan(self, folders):
        plan = self._api.post("/plans", json={"products": [{"files": files} for files in folders]})
        assert plan["verdict"] == "ready", plan
        return plan["id"]

    def _deploy_plan(self, plan):
        deployment = self._api.post(f"/plans/{plan}/deploy", json={}, refusable=True)
        return self._wait_for_end(f"/deployments/{deployment['id']}", "ended_at") if deployment else "refused"

    def _wait_for_end(self, path, field):
        def end():
            try:
                found = self._api.get(path)["data"]
            except NoResponse:
                return None
            return found[field] and found["status"]

        return wait_until(end)
