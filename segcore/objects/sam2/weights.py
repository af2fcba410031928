"""Where SAM 2.1's weights come from. `python -m segcore.objects.sam2.weights` fetches them.

The hub's client comes with the optional extra, so it is imported where it is used.
"""

import logging
import os
from functools import cache
from pathlib import Path

from segcore.errors import SegcoreError

SAM2_SETTING = "SEGCORE_SAM2"
"""Names a folder of weights to use in place of the hub's, or is `off` to hide the tracker."""

REPOSITORY = "facebook/sam2.1-hiera-tiny"
REVISION = "de431c4043854a71d8101e17995dfe596bf101a5"
_FILES = ("config.json", "model.safetensors")
_PATIENCE = 5  # Seconds for the hub to answer.

logger = logging.getLogger("segcore")


def weights_folder() -> Path:
    """The folder that the operator names, or else the hub's cache, which is filled once."""
    import huggingface_hub as hub

    if named := os.environ.get(SAM2_SETTING):
        if missing := [file for file in _FILES if not Path(named, file).is_file()]:
            message = f"{SAM2_SETTING} names {named}, which is no folder with {missing[0]} in it."
            raise SegcoreError("no_weights", message)
        return Path(named)
    try:
        paths = [hub.hf_hub_download(REPOSITORY, file, revision=REVISION) for file in _FILES]
    except OSError as error:
        raise SegcoreError("no_weights", f"{_unreachable(error)}, or choose `graph`.") from error
    return Path(paths[0]).parent


def weights_in_reach() -> bool:
    """Whether they are here or can be fetched. A named folder counts, so a typo is an error."""
    return bool(os.environ.get(SAM2_SETTING)) or _cached_or_online()


@cache
def _cached_or_online() -> bool:
    import huggingface_hub as hub

    paths = (hub.try_to_load_from_cache(REPOSITORY, file, revision=REVISION) for file in _FILES)
    if all(isinstance(path, str) for path in paths):
        return True
    try:
        url = hub.hf_hub_url(REPOSITORY, _FILES[0], revision=REVISION)
        hub.get_hf_file_metadata(url, timeout=_PATIENCE)
    except Exception as error:  # Those of its HTTP library come through, and share no other base.
        logger.warning("%s. Until then, `auto` tracks with `graph`.", _unreachable(error))
        return False
    return True


def _unreachable(error: Exception) -> str:
    return (
        f"The weights of {REPOSITORY} could not be fetched from the Hugging Face hub "
        f"({type(error).__name__}). For the `sam2` tracker, put {' and '.join(_FILES)} in a "
        f"folder and set {SAM2_SETTING} to it"
    )


if __name__ == "__main__":
    print(weights_folder())
