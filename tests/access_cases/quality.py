from quality.models import Incident
from tests.access_cases.cast import DEVELOPERS, MEMBERS, case


def blocked(w):
    return Incident.objects.get(table=w.table, kind="check_failed").pk


def crashed(w):
    return Incident.objects.get(table=w.table, kind="run_failed").pk


def after_the_crash(w):
    return {"at": w.crashed.finished_at.isoformat()}


CASES = [
    case("quality:product", MEMBERS),
    case("quality:why", MEMBERS),
    case("quality:why", MEMBERS, send=after_the_crash),
    case("quality:dashboard", MEMBERS),
    case("quality:incidents", MEMBERS),
    case("quality:incident", MEMBERS, pk=crashed),
    case("POST quality:incident", MEMBERS, pk=blocked, send={"text": "On it."}),
    case("POST quality:acknowledge", DEVELOPERS, pk=blocked),
    case("POST quality:assign", DEVELOPERS, pk=blocked),
    case("/products/{name}/quality", MEMBERS),
    case("/products/{name}/score", MEMBERS),
    case("/products/{name}/why", MEMBERS),
    case("/products/{name}/why", MEMBERS, send=after_the_crash),
    case("/products/{name}/sla", MEMBERS),
    case("/quality", MEMBERS),
    case("/incidents", MEMBERS, send={"state": "all"}),
    case("/incidents/{incident_id}", MEMBERS, incident_id=crashed),
    case("POST /incidents/{incident_id}/acknowledge", DEVELOPERS, incident_id=blocked),
    case("POST /incidents/{incident_id}/assign", DEVELOPERS, incident_id=blocked, send={"assignee": None}),
    case("POST /incidents/{incident_id}/comments", MEMBERS, incident_id=blocked, send={"text": "On it."}),
]
