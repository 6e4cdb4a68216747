"""`python -m galmass` is the `galmass` command."""

from galmass.cli import main

raise SystemExit(main())
