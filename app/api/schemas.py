"""The body that starts an export."""

from typing import Annotated, Any, Union, get_args

from pydantic import Field, create_model

from segcore.client.models.jobs import JobOptions
from segcore.results.exports.spec import ExportSpec

ExportRequest: Any = Annotated[
    Union[  # noqa: UP007
        tuple(
            create_model(
                f"{spec.__name__}Request", __base__=(JobOptions, spec), __doc__=spec.__doc__
            )
            for spec in get_args(get_args(ExportSpec)[0])
        )
    ],
    Field(discriminator="kind"),
]
"""Any export's own fields, with the options of a job beside them."""
