"""Named sets of parameters."""

from typing import Annotated

from fastapi import APIRouter, Body, Path, Request, Response

from app.api.conditions import CONDITIONAL, check_conditions, not_modified
from app.api.context import Context, Ctx
from app.api.problems import documented
from segcore.client.models.jobs import SET_NAME, ParamsJson
from segcore.client.models.service import ParameterSet, ParameterSets
from segcore.params import Params
from worker.jobs.records import ParameterSetRecord, owned
from worker.stores.database import Transaction, now, stamp

router = APIRouter(prefix="/parameter-sets", tags=["parameter sets"])

Name = Annotated[str, Path(pattern=SET_NAME)]


@router.get("")
def list_parameter_sets(ctx: Ctx) -> ParameterSets:
    """Your sets, by name."""
    db = ctx.backend.db
    sets = db.load(ParameterSetRecord, db.store.scan(f"parameter-sets:{ctx.tenant}"))
    return ParameterSets(items=[ParameterSet(**dict(record)) for record in sets])


@router.put("/{name}", responses=documented(400, 404, 412, 413, 415, 507))
def put_parameter_set(
    ctx: Ctx,
    name: Name,
    params: Annotated[ParamsJson, Body()],
    request: Request,
    response: Response,
) -> ParameterSet:
    """Create or replace a set. Jobs that were already submitted keep their parameters."""
    Params.model_validate(params)
    ctx.backend.disk.check()
    record = ParameterSetRecord(
        id=f"{ctx.tenant}/{name}", tenant=ctx.tenant, name=name, params=params, updated_at=now()
    )

    def change(txn: Transaction) -> None:
        earlier = txn.get(ParameterSetRecord, record.id)
        check_conditions(request, _etag(earlier) if earlier else None)
        txn.put(record)

    ctx.backend.db.transact(change)
    response.headers["ETag"] = _etag(record)
    return ParameterSet(**dict(record))


@router.get("/{name}", response_model=ParameterSet, responses=CONDITIONAL | documented(404))
def get_parameter_set(
    ctx: Ctx, name: Name, request: Request, response: Response
) -> ParameterSet | Response:
    """One set."""
    record = find_set(ctx, name)
    response.headers["ETag"] = _etag(record)
    return not_modified(request, {"ETag": _etag(record)}) or ParameterSet(**dict(record))


@router.delete("/{name}", status_code=204, responses=documented(404, 412))
def delete_parameter_set(ctx: Ctx, name: Name, request: Request) -> None:
    """Delete a set. Jobs that were already submitted keep their parameters."""

    def change(txn: Transaction) -> None:
        record = owned(txn, ParameterSetRecord, ctx.tenant, f"{ctx.tenant}/{name}")
        check_conditions(request, _etag(record))
        txn.delete(ParameterSetRecord, record.id)

    ctx.backend.db.transact(change)


def _etag(record: ParameterSetRecord) -> str:
    return f'"{stamp(record.updated_at)}"'


def find_set(ctx: Context, name: str) -> ParameterSetRecord:
    return owned(ctx.backend.db, ParameterSetRecord, ctx.tenant, f"{ctx.tenant}/{name}")
