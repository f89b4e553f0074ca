from products.serving.actions.probing import probe_stores
from products.serving.actions.provisioning import describe, provision, rebuild_store

__all__ = ["describe", "probe_stores", "provision", "rebuild_store"]
