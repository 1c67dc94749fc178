"""`python -m dmon_kit.cli` is the `dmon` command."""

from dmon_kit.cli import main

main()
