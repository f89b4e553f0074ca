from quality.models.incidents import Incident, Kind, Note
from quality.models.links import Link
from quality.models.scores import Score, Tally
from quality.models.slas import Breach, Sensor, Terms

__all__ = ["Breach", "Incident", "Kind", "Link", "Note", "Score", "Sensor", "Tally", "Terms"]
