"""Pictures to and from the files that the styles take and give."""

import base64
import io

import numpy as np
from PIL import Image

from segcore.results.still import still


def picture_of(*args, **options):
    return np.asarray(Image.open(io.BytesIO(still(*args, **options))))


def png_text(picture):
    file = io.BytesIO()
    Image.fromarray(picture).save(file, "PNG")
    return base64.b64encode(file.getvalue()).decode()
