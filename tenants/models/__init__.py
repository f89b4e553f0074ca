from tenants.models.outbox import Delivery, Event
from tenants.models.people import Member, Role, Team, Token, User
from tenants.models.tenant import Tenant, TenantModel

__all__ = ["Delivery", "Event", "Member", "Role", "Team", "Tenant", "TenantModel", "Token", "User"]
