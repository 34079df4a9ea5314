"""Which exceptions count as a failure of users' code."""

from asyncio import CancelledError

# A script that exits and a cancelled task fail their own run. Ctrl-C is not among these, since it stops the command.
FAILURES = (Exception, SystemExit, CancelledError)
