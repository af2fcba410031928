"""Keys for signatures, all derived from one secret."""

import hmac
import secrets

from worker.backend import Backend
from worker.jobs.records import Note, read_note
from worker.stores.database import Transaction


def derive(backend: Backend, *purpose: str) -> bytes:
    """32 bytes that only this service can compute, different for each purpose."""
    configured = backend.settings.secret
    secret = configured.get_secret_value() if configured else backend.db.transact(_shared_secret)
    return hmac.digest(secret.encode(), "\n".join(purpose).encode(), "sha256")


def _shared_secret(txn: Transaction) -> str:
    if not read_note(txn, "secret"):
        txn.put(Note(id="secret", text=secrets.token_urlsafe(32)))
    return read_note(txn, "secret")
