import logging

from django.apps import AppConfig
from django.conf import settings

from engine.sources.connectors import SOURCES
from engine.sources.taps.connector import offer_taps

logger = logging.getLogger(__name__)


class ConnectionsConfig(AppConfig):
    name = "products.connections"

    def ready(self) -> None:
        offer_taps(settings.TAPS_FOLDER)
        # Import the sources before the workers fork, so that they share the memory and no run waits for it.
        for problem in SOURCES.problems().values():
            logger.error(problem)
