"""Find the member behind a request, and keep their tenant in scope while it is answered."""

from collections.abc import Callable

from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import render

from tenants.errors import Refused
from tenants.models import Member, Token
from tenants.scoping import across_tenants, in_tenant
from tenants.web.request import MemberRequest

OPEN_PATHS = ("/health", "/accounts/", "/api/")


def _member(request: HttpRequest) -> Member | None:
    with across_tenants():
        members = Member.objects.filter(removed_at=None).select_related("tenant", "user")
        if request.path.startswith("/api/"):
            secret = request.headers.get("Authorization", "").removeprefix("Bearer ")
            return members.filter(tokens__digest=Token.digest_of(secret)).first()
        return members.filter(user=request.user.pk).first() if request.user.is_authenticated else None


class MemberMiddleware:
    def __init__(self, get_response: Callable[[HttpRequest], HttpResponseBase]) -> None:
        self.get_response = get_response

    def __call__(self, request: MemberRequest) -> HttpResponseBase:
        member = _member(request)
        if member is None:
            if request.path.startswith(OPEN_PATHS):
                return self.get_response(request)
            return redirect_to_login(request.get_full_path())
        request.member, request.tenant = member, member.tenant
        with in_tenant(member.tenant):
            return self.get_response(request)

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if isinstance(error, Refused):
            return render(request, "tenants/refused.html", {"error": error}, status=error.status)
        return None
