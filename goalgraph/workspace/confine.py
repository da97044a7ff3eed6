"""A script: `confine.py WRITABLE_AS_JSON PROGRAM…` confines itself, then becomes the program.

The only user of nono-py, which applies Landlock on Linux and Seatbelt on macOS.
"""

import json
import os
import sys

from nono_py import AccessMode, CapabilitySet, apply


def confine(writable: list[str]) -> None:
    allowed = CapabilitySet()
    allowed.allow_path("/", AccessMode.READ)
    for path in filter(os.path.exists, writable):
        (allowed.allow_path if os.path.isdir(path) else allowed.allow_file)(path, AccessMode.READ_WRITE)
    apply(allowed)


if __name__ == "__main__":
    confine(json.loads(sys.argv[1]))
    os.execv(sys.argv[2], sys.argv[2:])
