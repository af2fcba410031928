"""Named sets of parameters."""

from typing import Annotated

from fastapi import APIRouter, Body, Path

from app.api.context import Context, Ctx
from app.api.problems import documented
from segcore.client.models import SET_NAME, ParameterSet, ParameterSets, ParamsJson
from segcore.params import Params
from worker.jobs.records import ParameterSetRecord, owned
from worker.stores.database import now

router = APIRouter(prefix="/parameter-sets", tags=["parameter sets"])

Name = Annotated[str, Path(pattern=SET_NAME)]


@router.get("")
def list_parameter_sets(ctx: Ctx) -> ParameterSets:
    """Your sets, by name."""
    db = ctx.backend.db
    sets = db.load(ParameterSetRecord, db.store.scan(f"parameter-sets:{ctx.tenant}"))
    return ParameterSets(items=[ParameterSet(**dict(record)) for record in sets])


@router.put("/{name}", responses=documented(400, 404, 413, 415))
def put_parameter_set(ctx: Ctx, name: Name, params: Annotated[ParamsJson, Body()]) -> ParameterSet:
    """Create or replace a set. Jobs that were already submitted keep their parameters."""
    Params.model_validate(params)
    record = ParameterSetRecord(
        id=f"{ctx.tenant}/{name}", tenant=ctx.tenant, name=name, params=params, updated_at=now()
    )
    ctx.backend.db.transact(lambda txn: txn.put(record))
    return ParameterSet(**dict(record))


@router.get("/{name}", responses=documented(404))
def get_parameter_set(ctx: Ctx, name: Name) -> ParameterSet:
    """One set."""
    return ParameterSet(**dict(find_set(ctx, name)))


@router.delete("/{name}", status_code=204, responses=documented(404))
def delete_parameter_set(ctx: Ctx, name: Name) -> None:
    """Delete a set. Jobs that were already submitted keep their parameters."""
    record = find_set(ctx, name)
    ctx.backend.db.transact(lambda txn: txn.delete(ParameterSetRecord, record.id))


def find_set(ctx: Context, name: str) -> ParameterSetRecord:
    return owned(ctx.backend.db, ParameterSetRecord, ctx.tenant, f"{ctx.tenant}/{name}")
