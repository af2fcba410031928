"""Sending a video, or the frames of a folder, to the service."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZipFile

from segcore.client.models.videos import NewVideo, Part, Parts, UploadRequest, Video
from segcore.client.transport import ServiceError, TransferCallback, Transport
from segcore.video.sequence import frame_files


@contextmanager
def as_one_file(video: Path) -> Iterator[Path]:
    """The file itself, or a zip of a folder's frames and of nothing else in it."""
    if not video.is_dir():
        yield video
        return
    frames = frame_files(video)
    with TemporaryDirectory(prefix="segcore-") as scratch:
        path = Path(scratch, f"{video.resolve().name}.zip")
        with ZipFile(path, "w", strict_timestamps=False) as archive:
            for frame in frames:
                archive.write(frame, frame.relative_to(video))
        yield path


def sent_name(path: Path) -> str:
    """File names can hold bytes that are no text, which a request cannot."""
    return path.name.encode(errors="replace").decode()


def upload_in_parts(
    transport: Transport, path: Path, keep: bool, progress: TransferCallback | None
) -> Video:
    """After a break, only the part that was under way is sent again."""
    size = path.stat().st_size
    request = UploadRequest(name=sent_name(path), bytes=size, keep=keep)
    video = transport.call(NewVideo, "POST", "v1/videos", json=request.model_dump(mode="json"))
    missing, fresh = video.parts, True
    while missing:
        try:
            transport.request("PUT", missing[0].url, content=_read(path, missing[0]))
            missing, fresh = missing[1:], False
        except ServiceError as error:
            if error.status != 403 or fresh:
                raise
            # The signed URLs have expired.
            missing, fresh = transport.call(Parts, "GET", f"v1/videos/{video.id}/parts").parts, True
        if progress:
            progress(size - sum(part.bytes for part in missing), size)
    return transport.call(Video, "POST", f"v1/videos/{video.id}/complete")


def _read(path: Path, part: Part) -> bytes:
    with path.open("rb") as file:
        file.seek(part.offset)
        return file.read(part.bytes)
