from datetime import datetime

from ninja import Router
from pydantic import BaseModel, Field

from products.registry.queries import find_product, table_of
from quality.incidents.queries import open_incidents, touching
from quality.models import Breach, Kind
from quality.overview import narrowed, overview
from quality.slas.sensor import Pulse, pulse
from quality.slas.standing import Sla, slas_of
from tenants.web.envelope import Data
from tenants.web.request import MemberRequest

router = Router()


class BreachOut(BaseModel):
    signal: Kind
    summary: str
    since: datetime
    incident_id: int


class SlaOut(BaseModel):
    signals: list[Sla] = Field(description="As they stand at this moment.")
    breaches: list[BreachOut] = Field(description="Those that the sensor holds open.")
    sensor: Pulse


class OverviewOut(BaseModel):
    quality_score: float | None
    open_incidents: int
    attainment: dict[Kind, float | None] = Field(description="The percentage of 30 days spent within each SLA.")
    products_without_checks: int
    sensor: Pulse


@router.get("/products/{name}/sla", response=Data[SlaOut])
def get_sla(request: MemberRequest, name: str) -> Data[SlaOut]:
    table = table_of(find_product(name))
    breaches = Breach.objects.filter(table=table, until=None).order_by("pk")
    described = [BreachOut.model_validate(breach, from_attributes=True) for breach in breaches]
    return Data(data=SlaOut(signals=slas_of(table), breaches=described, sensor=pulse()))


@router.get("/quality", response=Data[OverviewOut])
def get_overview(request: MemberRequest, domain: str | None = None, team: str | None = None) -> Data[OverviewOut]:
    """The dashboard's figures, for the tenant, a domain or a team."""
    within = narrowed(domain=domain, team=team)
    found = overview(within)
    return Data(
        data=OverviewOut(
            quality_score=found.share.percent,
            open_incidents=touching(open_incidents(), within).count(),
            attainment=found.attainment,
            products_without_checks=found.unchecked.count(),
            sensor=pulse(),
        )
    )
