"""Single frames of a result: its labels, its source, a style or an object's matte."""

import hashlib
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Path, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import Field, create_model, model_validator

from app.api import reading
from app.api.conditions import CONDITIONAL, not_modified
from app.api.context import Context, Ctx, Id
from app.api.openapi import binary
from app.api.problems import documented
from segcore.params.group import Group
from segcore.results.styles.options import FrameIndex, StillOptions, Style
from segcore.version import __version__
from worker.jobs.results import ResultLocation, finished_segmentation, locate_result

router = APIRouter(
    prefix="/jobs/{job_id}/frames/{frame}",
    tags=["results"],
    default_response_class=Response,
    responses={200: binary("image/png", "image/jpeg")} | documented(404, 409),
)

Frame = Annotated[int, Path(ge=0, lt=2**31, description="Counted from 0.")]

_MAPS = ("colours", "recolour")


class _QueryExtras(Group):
    colours: list[Annotated[str, Field(pattern=r"^[0-9]+=")]] = Field([], max_length=1000)
    """Colours for chosen regions, each as `ID=#rrggbb`."""
    recolour: list[Annotated[str, Field(pattern=r"^.+=")]] = Field([], max_length=255)
    """New colours for objects, each as `NAME=#rrggbb`."""
    token: str | None = None
    """A link's token, in place of an API key."""


_IN_QUERY: dict[str, Any] = {
    name: (field.annotation, field)
    for name, field in StillOptions.model_fields.items()
    if name not in (*_MAPS, "background_image")
}
FrameQuery: Any = create_model("FrameQuery", __base__=_QueryExtras, **_IN_QUERY)
"""The options that fit in a URL."""


class FrameRequest(StillOptions):
    """What a frame shows. The fields of a `render` export are taken as they are."""

    kind: Literal["render"] | None = None
    style: Style | None = None
    """The same as `view`."""
    audio: bool = True
    """Has no effect on a frame."""
    first_frame: FrameIndex = 0
    """Has no effect on a frame."""
    last_frame: FrameIndex | None = None
    """Has no effect on a frame."""

    @model_validator(mode="before")
    @classmethod
    def _refuse_paint(cls, given: Any) -> Any:
        if isinstance(given, dict) and given.get("style") == "paint":
            raise ValueError("the style `paint` is previewed from its export")
        return given

    def options(self) -> StillOptions:
        fields = {name: getattr(self, name) for name in StillOptions.model_fields}
        if self.style or (self.kind and "view" not in self.model_fields_set):
            fields["view"] = self.style or "mean"
        return StillOptions.model_construct(**fields)


@router.get("", responses=CONDITIONAL)
async def get_frame(
    ctx: Ctx, job_id: Id, frame: Frame, query: Annotated[FrameQuery, Query()], request: Request
) -> Response:
    """One frame of a finished segmentation, at the result's size."""
    fields = query.model_dump(exclude={"token"}, by_alias=True)
    for name in _MAPS:
        fields[name] = dict(entry.rsplit("=", 1) for entry in fields[name])
    options = StillOptions.model_validate(fields)
    location = await run_in_threadpool(_locate, ctx, job_id)
    identity = repr((__version__, location, frame, options.model_dump_json()))
    # Objects can change, and any view but the labels can involve them.
    lasting = options.view == "labels"
    headers = {
        "ETag": f'"{hashlib.sha256(identity.encode()).hexdigest()[:32]}"',
        "Cache-Control": "private, max-age=3600" if lasting else "private, no-cache",
    }
    return not_modified(request, headers) or await _draw(
        ctx, job_id, location, frame, options, headers
    )


@router.post("", responses=documented(400, 408, 413, 415))
async def draw_frame(ctx: Ctx, job_id: Id, frame: Frame, body: FrameRequest) -> Response:
    """The same as GET, for options that hold an image or do not fit in a URL."""
    location = await run_in_threadpool(_locate, ctx, job_id)
    return await _draw(ctx, job_id, location, frame, body.options(), {"Cache-Control": "no-store"})


def _locate(ctx: Context, job_id: str) -> ResultLocation:
    return locate_result(ctx.backend.db, finished_segmentation(ctx.backend.db, ctx.tenant, job_id))


async def _draw(
    ctx: Context,
    job_id: str,
    location: ResultLocation,
    frame: int,
    options: StillOptions,
    headers: dict[str, str],
) -> Response:
    picture = await ctx.ask_reader((job_id, options.view), reading.still, location, frame, options)
    return Response(picture, headers=headers, media_type=f"image/{options.format}")
