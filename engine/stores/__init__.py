"""Stores: projections of a product's published snapshot, each made for one way of reading it."""

from engine.stores.errors import BadRead, NotLoaded, StoreDown, StoreError
from engine.stores.protocol import Answer, Feed, Published, Store, Target

__all__ = ["Answer", "BadRead", "Feed", "NotLoaded", "Published", "Store", "StoreDown", "StoreError", "Target"]
