"""Making the client's HTTP safe for paid work.

Left alone, it repeats a POST that met a 5xx, which can make two jobs, and it can wait for ever.
"""

import copy
from collections.abc import Callable
from typing import Any

from requests import PreparedRequest, Response, Session
from requests.adapters import HTTPAdapter

_UNAUTHORISED = 401


class Transport(HTTPAdapter):
    """Sends each request once. `before_job` is called ahead of the request that makes a job.

    `reply` is the latest response, which the client's errors do not keep.
    """

    def __init__(self, session: Session, timeout: float) -> None:
        super().__init__(max_retries=0)
        self._session, self._timeout = session, timeout
        self.before_job: Callable[[], None] | None = None
        self.reply: Response | None = None
        for scheme in ("http://", "https://"):
            session.mount(scheme, self)

    def send(self, request: PreparedRequest, *args: Any, **options: Any) -> Response:
        self.reply = None
        if request.method == "POST" and request.path_url.endswith("/jobs"):
            announce, self.before_job = self.before_job, None
            if announce is None:
                raise RuntimeError("the client tried to make a job that is not in the journal")
            announce()
        options["timeout"] = self._timeout
        reply = super().send(request, *args, **options)
        if reply.status_code == _UNAUTHORISED:
            # The request was turned away unread. A copy of the handler fetches a new token.
            reply.close()
            self._session.auth = copy.deepcopy(self._session.auth)
            request.prepare_auth(self._session.auth)
            reply = super().send(request, *args, **options)
        self.reply = reply
        return reply
