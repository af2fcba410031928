"""The base of every group of parameters."""

from pydantic import BaseModel, ConfigDict


class Group(BaseModel):
    """Frozen settings that refuse unknown names."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True
    )
