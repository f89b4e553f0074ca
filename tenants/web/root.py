"""The API's frame: bearer tokens in, RFC 7807 problems out."""

from http import HTTPStatus

from django.http import HttpRequest, HttpResponse, JsonResponse
from ninja import NinjaAPI
from ninja.errors import ValidationError
from ninja.security import HttpBearer

from tenants.errors import Invalid, Refused


class MemberToken(HttpBearer):
    def authenticate(self, request: HttpRequest, token: str) -> object:
        return getattr(request, "member", None)


def problem(request: HttpRequest, error: Refused) -> HttpResponse:
    body = {
        "type": f"urn:akili:error:{error.code}",
        "title": HTTPStatus(error.status).phrase,
        "status": error.status,
        "detail": error.message,
        "instance": request.path,
        **error.details,
    }
    return JsonResponse(body, status=error.status, content_type="application/problem+json")


def make_api() -> NinjaAPI:
    api = NinjaAPI(title="Akili Portal API", version="1", urls_namespace="api", auth=MemberToken())
    api.exception_handler(Refused)(problem)

    @api.exception_handler(ValidationError)
    def invalid(request: HttpRequest, error: ValidationError) -> HttpResponse:
        errors = [{"field": str(e["loc"][-1]), "message": e["msg"], "code": e["type"]} for e in error.errors]
        return problem(request, Invalid("The request is not valid.", errors=errors))

    return api
