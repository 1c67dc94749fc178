"""`python -m dmon_kit` is the `dmon` command."""

from dmon_kit.cli import main

main()
