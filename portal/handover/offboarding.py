"""What a member would leave behind if they were removed."""

from django.db.models import Count, Q
from pydantic import BaseModel, Field

from products.access.approvers import approvers
from products.access.queries import grants_in_force
from products.editor.models import Draft
from products.registry.queries import running_tables
from quality.incidents.queries import open_incidents
from tenants.classification import Classification
from tenants.models import Member
from tenants.queries import active_people
from tenants.roles import require_admin


class TeamWithoutDeveloper(BaseModel):
    team: str
    products: int
    is_empty: bool = Field(description="No person is left in it, so its alerts will go to the admins.")


class ProductThatStops(BaseModel):
    product: str
    owner: str


class AssignedIncident(BaseModel):
    id: int
    title: str


class LeftBehind(BaseModel):
    teams: list[TeamWithoutDeveloper] = Field(description="Teams that own products and would have no developer.")
    stops: list[ProductThatStops] = Field(description="Restricted products that run on this member's access.")
    incidents: list[AssignedIncident] = Field(description="Open incidents that would be unassigned.")
    private_drafts: int = Field(description="Drafts of new products that nobody else can open.")
    grants: int
    tokens: int

    @property
    def needs_attention(self) -> bool:
        return bool(self.teams or self.stops or self.incidents or self.private_drafts)


def left_behind_by(member: Member, *, actor: Member) -> LeftBehind:
    require_admin(actor)
    owning = member.teams.annotate(owned=Count("products", filter=~Q(products__lifecycle="retired"))).filter(
        owned__gt=0
    )
    as_deployer = Q(handed_to=member) | Q(handed_to=None, version__deployed_by=member)
    restricted = running_tables().filter(as_deployer, product__classification=Classification.RESTRICTED)
    stopping = restricted.values_list("product__domain", "product__name", "product__owner__slug").distinct()
    others = active_people().exclude(pk=member.pk)
    return LeftBehind(
        teams=[
            TeamWithoutDeveloper(team=team.slug, products=team.owned, is_empty=not others.filter(teams=team).exists())
            for team in owning.order_by("slug")
            if not approvers(team).filter(invitation="").exclude(pk=member.pk).exists()
        ],
        stops=[
            ProductThatStops(product=f"{domain}.{name}", owner=owner)
            for domain, name, owner in stopping.order_by("product__name")
        ],
        incidents=[AssignedIncident(id=each.pk, title=each.title) for each in open_incidents().filter(assignee=member)],
        private_drafts=Draft.objects.filter(product=None, author=member, shared_with=None).count(),
        grants=grants_in_force().filter(member=member).count(),
        tokens=sum(token.status == "active" for token in member.tokens.all()),
    )
