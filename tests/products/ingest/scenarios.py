"""Random things that happen to a shop between runs."""

from itertools import count

import pytest

from engine.sources.errors import InputRejected, InputUnavailable
from products.ingest import actions
from products.ingest.rejections import Rejection
from tests.products.ingest import shops


class RandomScenario:
    """Changes a shop at random. A disruption that must stop a run returns the owner's fix for it."""

    def __init__(self, orders, dice, developer):
        self.orders, self.shop, self.dice, self.developer = orders, orders.shop, dice, developer
        self.ids, self.numbers, self.renamed = count(1), count(1), {}
        self.add_orders(4)

    def add_orders(self, how_many):
        self.shop.put(*(next(self.ids) for _ in range(how_many)))

    def trade(self):
        """An ordinary day, which no guard may object to. The first orders stay, so that some note is left."""
        others = [id for id in self.shop.orders if id > 4]
        self.shop.delete(*(id for id in others if self.dice.random() < 0.3))
        self.shop.put(*(id for id in list(self.shop.orders) if self.dice.random() < 0.3))
        self.add_orders(self.dice.choice([0, 1, 3]))
        if self.dice.random() < 0.4:
            self.shop.reshape(self.dice)

    def disruptions(self):
        changes = [self.add_column, self.drop_unread, self.rename, self.rename, self.blank, self.empty]
        return changes + [self.fail] * min(2, len(self.shop.failures))

    def add_column(self):
        self.shop.add(f"extra{next(self.numbers)}")

    def drop_unread(self):
        if unread := [name for name in self.shop.names if name not in (*shops.COLUMNS, "version")]:
            self.shop.drop(self.dice.choice(unread))

    def rename(self):
        column, number = self.dice.choice(["id", "amount", "amount", "note"]), next(self.numbers)
        # Only a column that every row has is known by its place. Where keys may be left out, the rest need a likeness.
        name = f"betrag{number}" if column == "amount" and self.dice.random() < 0.5 else f"{column}_v{number}"
        self.shop.rename(column, name)
        self.shop.put(3)

        def map_it():
            assert Rejection(self.orders.last_batch).likely_renames == {name: column}
            self.renamed[name] = column
            self.orders.configure(renamed_columns=self.renamed)

        return map_it

    def blank(self):
        self.shop.put(*self.shop.orders, amount=None)
        return self.accept if self.shop.is_pulled else None

    def empty(self):
        self.shop.clear()
        return self.accept if self.shop.is_pulled else None

    def fail(self):
        getattr(self.shop, self.dice.choice(self.shop.failures))()
        return self.shop.recover

    def accept(self):
        actions.accept_batch(self.orders.last_batch, actor=self.developer)


def run_scenario(story, steps):
    orders, shop = story.orders, story.shop
    orders.sync()
    for disruption in story.dice.sample(story.disruptions() * 2, steps):
        print(disruption.__name__)  # noqa: T201 (shown when a seed fails)
        before = orders.input.stored()
        story.trade()
        if mend := disruption():
            with pytest.raises((InputRejected, InputUnavailable)):
                orders.sync()
            assert orders.input.stored() == before
            mend()
        orders.sync()
        assert orders.rows() == shop.truth()
        if disruption in (story.blank, story.empty):
            shop.put(1, 2, 3, 4, *shop.orders)
            orders.sync()
            assert orders.rows() == shop.truth()
