"""The photo that a request brings: as its body, as a form's file, or from a lane's camera."""

from typing import Any

from fastapi import Request
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser

from ...io.errors import InputError
from ..photos import MAX_BYTES, Upload

_FILE = {"type": "string", "format": "binary"}
# For OpenAPI, since the routes read the body themselves.
PHOTO_BODY: dict[str, Any] = {
    "requestBody": {
        "description": "A photo in any format that `checkout` reads. Without one, `lane` names a camera",
        "content": {
            "image/jpeg": {"schema": _FILE},
            "multipart/form-data": {"schema": {"type": "object", "properties": {"photo": _FILE}}},
        },
    }
}


class _InMemoryForm(MultiPartParser):
    spool_max_size = MAX_BYTES  # Starlette would write a larger file to disk.


async def _file_of_form(request: Request) -> bytes:
    try:
        form = await _InMemoryForm(request.headers, request.stream(), max_files=1, max_fields=16).parse()
    except MultiPartException as error:
        raise InputError(f"the form cannot be read: {error.message}") from None
    for value in form.values():
        if isinstance(value, UploadFile):
            return await value.read()
    raise InputError("the form has no file; send the photo as one")


async def uploaded(request: Request, lane: str | None) -> Upload | None:
    """None if the request asks for the camera of its ``lane`` instead."""
    kind = request.headers.get("content-type", "").lower()
    is_form = kind.startswith("multipart/form-data")
    data = await (_file_of_form(request) if is_form else request.body())
    # A client whose own camera failed sends an empty photo, and must not be given another camera's.
    if data or is_form or kind.startswith("image/"):
        return Upload.checked(data)
    if lane is None:
        raise InputError("no photo: send one as the body or as a form's file, or name a camera with ?lane=")
    return None
