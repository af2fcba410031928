"""`python -m app` is the `segcore` command."""

from app.cli import main

main()
