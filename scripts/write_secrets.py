"""Write fresh secrets for docker-compose.yml. An existing file is never replaced."""

import os
import secrets
import sys

values = {
    "SEGCORE_API_KEYS": f"default:{secrets.token_hex(24)}",
    "SEGCORE_SECRET": secrets.token_hex(32),
    "REDIS_PASSWORD": secrets.token_hex(24),
    "AWS_ACCESS_KEY_ID": secrets.token_hex(10),
    "AWS_SECRET_ACCESS_KEY": secrets.token_hex(20),
}
path = sys.argv[1]
try:
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
except FileExistsError:
    sys.exit(f"{path} exists, and a running service may depend on it. Delete it to start afresh.")
with os.fdopen(descriptor, "w") as file:
    file.writelines(f"{name}={value}\n" for name, value in values.items())
print(f"Wrote {path}. Your API key is the part of SEGCORE_API_KEYS after the colon.")
