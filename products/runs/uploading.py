"""Takes a file out of a request. Django streams a large one to disk."""

from django.conf import settings
from django.core.files.uploadedfile import UploadedFile
from django.template.defaultfilters import filesizeformat

from products.registry.models import Product
from tenants.errors import Invalid, Refused
from tenants.roles import require_developer
from tenants.web.request import MemberRequest

_FORM_OVERHEAD = 64 * 2**10


class TooLarge(Refused):
    status = 413
    code = "too_large"

    def __init__(self) -> None:
        limit = filesizeformat(settings.UPLOAD_MAX_BYTES).replace("\N{NO-BREAK SPACE}", " ")
        super().__init__(f"An upload may be at most {limit} (AKILI_UPLOAD_MAX_BYTES).")


def admit_upload(request: MemberRequest, product: Product) -> None:
    """Refuse what can be refused before a byte of the body is read."""
    require_developer(request.member, product.owner)
    length = request.headers.get("Content-Length", "")
    if length.isdecimal() and int(length) > settings.UPLOAD_MAX_BYTES + _FORM_OVERHEAD:
        raise TooLarge


def uploaded_file(request: MemberRequest) -> UploadedFile:
    match request.FILES.getlist("file"):
        case [file] if (file.size or 0) > settings.UPLOAD_MAX_BYTES:
            raise TooLarge
        case [file]:
            return file
        case _:
            raise Invalid("Send one file, as the multipart field `file`.", field="file")
