"""`segcore submit`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from app.cli import options
from app.cli.bars import Bars, progress_bars

if TYPE_CHECKING:
    from segcore.client.models.jobs import Job
    from segcore.client.transport import TransferCallback


def submit(
    context: typer.Context,
    video: Annotated[
        str,
        typer.Argument(
            help="A video, a still image, a folder or zip of numbered images, "
            "or a URL for the service to fetch."
        ),
    ],
    out: options.Out,
    url: Annotated[str, typer.Option(envvar="SEGCORE_URL")] = "http://127.0.0.1:8000",
    api_key: Annotated[str | None, typer.Option(envvar="SEGCORE_API_KEY")] = None,
    parameter_set: Annotated[str | None, typer.Option(help="A set kept by the service.")] = None,
    method: options.Method = None,
    preset: options.Preset = None,
    regions: options.Regions = None,
    layers: options.Layers = None,
    start: options.Start = None,
    end: options.End = None,
    max_size: options.MaxSize = None,
    max_fps: options.MaxFps = None,
    fps: options.Fps = None,
    params: options.ParamsFile = None,
) -> None:
    """Post a video to a service, follow the job and download its result."""
    from segcore.client.client import Client, is_url
    from segcore.formats.destination import check_destination
    from segcore.params import Params
    from segcore.video.sequence import list_folder

    given = options.given_params(context)
    Params.model_validate(given)  # Before a long upload, as is the next line.
    check_destination(out, None if is_url(video) else Path(video))
    # The service sees only the frames, so it cannot say what else the folder held.
    warnings = list_folder(Path(video)).warnings if Path(video).is_dir() else []
    with progress_bars() as bars, Client(url, api_key) as client:
        uploading = _transfer(bars, "upload")
        job = client.submit(video, given, parameter_set=parameter_set, progress=uploading)
        try:
            job = client.wait(job, lambda now: _show(bars, now))
        except KeyboardInterrupt:
            typer.echo(f"The job goes on, at {url.rstrip('/')}/v1/jobs/{job.id}", err=True)
            raise
        paths = client.download(job, out, _transfer(bars, "download"))
    for warning in dict.fromkeys([*warnings, *job.warnings]):
        typer.echo(f"warning: {warning}", err=True)
    print(f"Job {job.id} succeeded. Its files are in {out}:")
    for path in paths:
        print(f"  {path}")


def _transfer(bars: Bars, name: str) -> "TransferCallback":
    return lambda done, total: bars.show(name, done, total, f"{done / 1e6:.1f} MB")


def _show(bars: Bars, job: "Job") -> None:
    if job.status == "queued":
        bars.show("queued", 0, None, f"position {job.queue_position}")
    elif job.progress.phase in ("fetch", "track", "finish"):
        bars(job.progress)
