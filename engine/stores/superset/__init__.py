from engine.stores.superset.client import Superset
from engine.stores.superset.visualization import Visualization

__all__ = ["Superset", "Visualization"]
