"""Videos that are uploaded once and segmented often."""

from typing import Annotated

from fastapi import APIRouter, Path, Request, Response
from fastapi.concurrency import run_in_threadpool

from app.api.bodies import is_form
from app.api.context import Context, Ctx, Cursor, Id, Limit
from app.api.forms import Upload, read_body, stream_body
from app.api.openapi import binary, form_or_json
from app.api.paging import newest_first
from app.api.problems import documented
from segcore.client.models.videos import (
    NewVideo,
    Part,
    Parts,
    UploadRequest,
    Video,
    VideoOptions,
    VideoPage,
)
from segcore.errors import SegcoreError
from worker.errors import NotFound
from worker.jobs import deletion, videos
from worker.jobs.records import UPLOAD_TIME, VideoRecord, owned

router = APIRouter(prefix="/videos", tags=["videos"])

_SIGNED_SECONDS = int(UPLOAD_TIME.total_seconds())


@router.post(
    "",
    status_code=201,
    responses=documented(400, 408, 413, 415, 507),
    openapi_extra=form_or_json("VideoForm", UploadRequest),
)
async def create_video(ctx: Ctx, request: Request, response: Response) -> NewVideo:
    """Upload a video whole in a multipart form, or start an upload in parts with JSON."""
    async with read_body(request, ctx.backend) as (fields, upload):
        if upload:
            video = await run_in_threadpool(
                _store, ctx, upload, VideoOptions.model_validate(fields)
            )
        elif is_form(request):
            raise SegcoreError("video_missing", "The form has no `video` file.")
        else:
            video = await run_in_threadpool(_begin, ctx, UploadRequest.model_validate(fields))
    response.headers["Location"] = ctx.url(f"/v1/videos/{video.id}")
    return video


@router.get("")
def list_videos(ctx: Ctx, cursor: Cursor = None, limit: Limit = 50) -> VideoPage:
    """Your videos, newest first, with those that were posted with jobs."""
    page, following = newest_first(
        ctx.backend.db, VideoRecord, f"videos:{ctx.tenant}", cursor, limit
    )
    return VideoPage(items=list(page), next_cursor=following)


@router.get("/{video_id}", responses=documented(404))
def get_video(ctx: Ctx, video_id: Id) -> Video:
    """A video's status and facts."""
    return _find(ctx, video_id)


@router.delete("/{video_id}", status_code=204, responses=documented(404, 409))
def delete_video(ctx: Ctx, video_id: Id) -> None:
    """Delete a video. It is in use while a job on it is queued, running or has a result."""
    deletion.delete_owned(ctx.backend, VideoRecord, ctx.tenant, video_id)


@router.get("/{video_id}/parts", responses=documented(404, 409))
def list_parts(ctx: Ctx, video_id: Id) -> Parts:
    """The parts that are still to be sent, with fresh URLs: for resuming an upload."""
    video = _find(ctx, video_id)
    return Parts(parts=_parts(ctx, video, videos.missing_parts(ctx.backend, video)))


@router.put(
    "/{video_id}/parts/{number}",
    status_code=204,
    responses=documented(400, 404, 408, 409, 413, 507),
    openapi_extra={"requestBody": {"required": True} | binary()},
)
async def put_part(
    ctx: Ctx, video_id: Id, number: Annotated[int, Path(ge=1)], request: Request
) -> None:
    """Send one part through the service. On S3, use the part's signed URL instead."""
    video = await run_in_threadpool(_find, ctx, video_id)
    if not (span := videos.planned_parts(video).get(number)):
        raise NotFound("part_not_found", f"The upload has no part {number}.")
    wrong_size = SegcoreError("wrong_part_size", f"Part {number} must have {len(span)} bytes.")
    with ctx.backend.scratch() as folder, (folder / "part").open("wb") as file:

        def write(chunk: bytes) -> None:
            if file.tell() + len(chunk) > len(span):
                raise wrong_size
            file.write(chunk)

        await stream_body(request, ctx.backend.disk, write)
        if file.tell() != len(span):
            raise wrong_size
        file.flush()
        await run_in_threadpool(
            ctx.backend.objects.put_part, video.key, video.upload_id or "", number, folder / "part"
        )


@router.post("/{video_id}/complete", responses=documented(404, 409, 507))
def complete_video(ctx: Ctx, video_id: Id) -> Video:
    """Join the parts and check the video, which becomes `ready` or, with a 422, `rejected`."""
    return videos.complete_upload(ctx.backend, _find(ctx, video_id), ctx.probe)


def _find(ctx: Context, id: str) -> VideoRecord:
    return owned(ctx.backend.db, VideoRecord, ctx.tenant, id)


def _store(ctx: Context, upload: Upload, options: VideoOptions) -> NewVideo:
    info = ctx.probe(upload.path)
    video = videos.new_video(
        ctx.tenant, upload.name, upload.path.stat().st_size, options.expires_at, options.keep
    )
    with videos.stored(ctx.backend, video, upload.path, info) as ready:
        ctx.backend.db.transact(lambda txn: txn.put(ready))
    return NewVideo(**dict(ready), parts=[])


def _begin(ctx: Context, body: UploadRequest) -> NewVideo:
    video = videos.new_video(ctx.tenant, body.name, body.bytes, body.expires_at, body.keep)
    videos.begin_upload(ctx.backend, video)
    return NewVideo(**dict(video), parts=_parts(ctx, video, videos.planned_parts(video)))


def _parts(ctx: Context, video: VideoRecord, spans: dict[int, range]) -> list[Part]:
    def part(number: int, span: range) -> Part:
        signed = ctx.backend.objects.part_url(
            video.key, video.upload_id or "", number, len(span), _SIGNED_SECONDS
        )
        url, expires_at = signed or (ctx.url(f"/v1/videos/{video.id}/parts/{number}"), None)
        return Part(
            number=number, offset=span.start, bytes=len(span), url=url, expires_at=expires_at
        )

    return [part(number, span) for number, span in spans.items()]
