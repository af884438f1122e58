"""Lets this process reach the stand-in and nothing else. The tests' subprocesses load it too."""

import os
import sys


def _guard(event, arguments):
    if event in ("socket.connect", "socket.sendto"):
        address = arguments[1]
    elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
        address = arguments
    else:
        return
    if ":".join(map(str, address[:2])) != os.environ.get("STAND_IN_ADDRESS"):
        raise PermissionError(f"the tests may not reach {address!r}")


sys.addaudithook(_guard)
