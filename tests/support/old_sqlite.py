"""Loads the oldest SQLite that turntree supports, in every interpreter of `make test-old-sqlite`.

The daemon's environment is built from nothing, so LD_LIBRARY_PATH would not reach it.
"""

import ctypes
import os
import sys

CHECKOUT = os.path.dirname(sys.prefix)

ctypes.CDLL(f"{CHECKOUT}/.conda/sqlite/lib/libsqlite3.so.0", os.RTLD_GLOBAL)
# Python was built against a later release, and names functions that turntree never calls.
usual = sys.getdlopenflags()
sys.setdlopenflags(os.RTLD_LAZY)
__import__("_sqlite3")
sys.setdlopenflags(usual)
