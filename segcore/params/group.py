"""The base of every group of parameters."""

from pydantic import ConfigDict

from segcore._util.bounded import BoundedModel


class Group(BoundedModel):
    """Frozen settings that refuse unknown names."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True
    )
