"""What happens around every request: its id, its member, and their tenant in scope."""

import re
from collections.abc import Callable

from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import RequestDataTooBig
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.utils.cache import patch_vary_headers

from tenants.correlation import correlated
from tenants.errors import Forbidden, Refused, Unauthorized
from tenants.scoping import in_tenant
from tenants.web.identity import admit, memberships, token_of
from tenants.web.problems import as_problem, is_api, problem, refuse
from tenants.web.request import MemberRequest
from tenants.web.screening import screen, too_large
from tenants.web.states import require_allowed
from tenants.web.throttling import count_call

REQUEST_ID = re.compile(r"[!-~]{1,200}")
API_DOCUMENTATION = ("/api/v1/docs", "/api/v1/openapi.json")


class Middleware:
    def __init__(self, get_response: Callable[[HttpRequest], HttpResponseBase]) -> None:
        self.get_response = get_response


class FrameMiddleware(Middleware):
    """Outermost, so that even a crash or an unknown route has a request id and, in the API, a problem's shape."""

    def __call__(self, request: HttpRequest) -> HttpResponseBase:
        given = request.headers.get("X-Request-Id", "")
        with correlated(given if REQUEST_ID.fullmatch(given) else None) as identifier:
            response = self.get_response(request)
            if is_api(request):
                response = as_problem(request, response)
        response["X-Request-Id"] = identifier
        # Rows must not outlive a sign-out or a revoked grant in anyone's cache. Static files have their own header.
        response.setdefault("Cache-Control", "no-store")
        if response.get("Content-Type", "").startswith("text/html"):
            patch_vary_headers(response, ["HX-Request"])
        return response

    def process_view(self, request: HttpRequest, view: Callable[..., object], *_: object) -> HttpResponse | None:
        try:
            screen(request, view)
        except Refused as error:
            return refuse(request, error)
        return None

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if isinstance(error, RequestDataTooBig):
            error = too_large(error)
        return refuse(request, error) if isinstance(error, Refused) else None


class TokenMiddleware(Middleware):
    """The API knows bearer tokens only. It ignores cookies, so it needs no CSRF check."""

    def __call__(self, request: MemberRequest) -> HttpResponseBase:
        if not is_api(request) or request.path in API_DOCUMENTATION:
            return self.get_response(request)
        token = token_of(request)
        try:
            count_call(request, token if token and token.status == "active" else None)
            if token is None:
                raise Unauthorized(
                    "The token is missing or unknown. Make one on the portal's Tokens page. "
                    "It is sent as `Authorization: Bearer akt_...`."
                )
            admit(token)
        except Refused as error:
            return problem(request, error)
        request.token, request.member, request.tenant = token, token.member, token.member.tenant
        with in_tenant(request.tenant):
            return self.get_response(request)


class SessionMemberMiddleware(Middleware):
    """A page needs a member, unless its view is marked `login_not_required`."""

    def __call__(self, request: MemberRequest) -> HttpResponseBase:
        if is_api(request) or request.path == "/health" or not (members := memberships(request)):
            return self.get_response(request)
        request.member, request.tenant = members[0], members[0].tenant
        request.other_tenants = [member.tenant for member in members[1:]]
        with in_tenant(request.tenant):
            return self.get_response(request)

    def process_view(self, request: MemberRequest, view: Callable[..., object], *_: object) -> HttpResponse | None:
        if is_api(request) or not getattr(view, "login_required", True):
            return None
        if not request.user.is_authenticated:
            return redirect_to_login(_page_asked_for(request))
        try:
            if not hasattr(request, "member"):
                raise Forbidden(f"{request.user} belongs to no open tenant. Ask an admin for an invitation.")
            require_allowed(request, view)
        except Refused as error:
            return refuse(request, error)
        return None


def _page_asked_for(request: MemberRequest) -> str:
    """For a fragment, the page that it is a part of."""
    try:
        return request.htmx.current_url_abs_path or request.get_full_path()
    except ValueError:  # the header is no URL
        return request.get_full_path()
