"""Where SAM 2.1's weights come from. `python -m segcore.objects.sam2.weights` fetches them."""

import os
from pathlib import Path

import huggingface_hub

from segcore.errors import SegcoreError
from segcore.objects.trackers import SAM2_SETTING

REPOSITORY = "facebook/sam2.1-hiera-tiny"
REVISION = "de431c4043854a71d8101e17995dfe596bf101a5"
_FILES = ("config.json", "model.safetensors")


def weights_folder() -> Path:
    """The folder that the operator names, or else the hub's cache, which is filled once."""
    if named := os.environ.get(SAM2_SETTING):
        if missing := [file for file in _FILES if not Path(named, file).is_file()]:
            message = f"{SAM2_SETTING} names {named}, which is no folder with {missing[0]} in it."
            raise SegcoreError("no_weights", message)
        return Path(named)
    try:
        paths = [
            huggingface_hub.hf_hub_download(REPOSITORY, file, revision=REVISION) for file in _FILES
        ]
    except OSError as error:
        raise SegcoreError(
            "no_weights",
            f"The weights of {REPOSITORY} could not be fetched from the Hugging Face hub "
            f"({type(error).__name__}). Put {' and '.join(_FILES)} in a folder and set "
            f"{SAM2_SETTING} to it, or choose the tracker `graph`.",
        ) from error
    return Path(paths[0]).parent


if __name__ == "__main__":
    print(weights_folder())
