"""Prints the policy file's table for each MODULE:FUNCTION."""

import pkgutil
import sys

from . import tool_table

if len(sys.argv) < 2 or not all(":" in name for name in sys.argv[1:]):
    sys.exit("usage: python -m pawl_client MODULE:FUNCTION...")
print("".join(f"\n{tool_table(pkgutil.resolve_name(name))}" for name in sys.argv[1:]), end="")
