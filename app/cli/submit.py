"""`segcore submit`."""

from typing import Annotated

import typer

from app.cli import options
from app.cli.bars import progress_bars


def submit(
    context: typer.Context,
    video: options.Video,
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
    params: options.ParamsFile = None,
) -> None:
    """Post a video to a service, follow the job and download its result."""
    from app.cli.client import Client
    from segcore.formats.destination import check_destination
    from segcore.params import Params

    given = options.given_params(context)
    Params.model_validate(given)  # Before a long upload, as is the next line.
    check_destination(out, video)
    with progress_bars() as bars:
        client = Client(url, api_key, bars)
        job = client.post(video, given, parameter_set)
        try:
            job = client.follow(job)
        except KeyboardInterrupt:
            typer.echo(f"The job goes on, at {url.rstrip('/')}/v1/jobs/{job.id}", err=True)
            raise
        client.download(job, out, video)
    print(f"Job {job.id} succeeded. Its files are in {out}:")
    for artefact in job.artefacts:
        print(f"  {out / artefact.name}")
