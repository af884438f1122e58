"""The stand-in's accounts, sessions and jobs, with the service's documented limits."""

import json
import math
import re
import secrets
import threading
import time
from dataclasses import dataclass, field
from urllib.parse import parse_qs

import jwt
import numpy as np

from stand_in import device

KEY = "made-up-key-0123456789"
FAILURES = {
    "failed": ("Failed", 1500),
    "cancelled": ("Cancelled", None),
    "expired": ("Failed", 1217),
    "overran": ("Cancelled", 1305),
    "invalid": ("Failed", 1517),
    "unknown": ("Pondering", None),
}


@dataclass
class Instance:
    name: str = "open-one"
    plan: str = "Open"
    pricing: str = "free"

    @property
    def crn(self):
        return f"crn:v1:bluemix:public:quantum-computing:us-east:a/madeup:{self.name}::"


@dataclass
class Job:
    id: str
    request: dict
    program: object
    instance: str
    fate: str
    hidden: int
    status: str = "Queued"
    code: int | None = None
    result: object = ""
    billed: float = 0

    @property
    def executions(self):
        return self.program.shots * sum(math.prod(item.shape) for item in self.program.items)


@dataclass
class Cloud:
    """Jobs run when they are asked about, unless `held`. `fates` are those of the next jobs:
    `done`, `empty` or one of `FAILURES`. A new job is left out of `listing_lag` listings."""

    queues: dict = field(default_factory=lambda: {"ibm_manila": 3})
    instances: list = field(default_factory=lambda: [Instance()])
    key: str = KEY
    quota: float = 600
    noisy: bool = False
    held: bool = False
    fates: list = field(default_factory=list)
    faults: list = field(default_factory=list)
    listing_lag: int = 0
    bill_lag: int = 0
    filters_tags: bool = True
    obeys_allowance: bool = True
    slowness: float = 1
    jobs_per_minute: int = 1000
    calibration: object = None

    def __post_init__(self):
        self.jobs, self.sessions, self.tokens = {}, {}, set()
        self.requests, self.submitted, self.violations = [], [], []
        self.lock, self.rng = threading.RLock(), np.random.default_rng(0)

    @property
    def billed(self):
        return sum(job.billed for job in self.jobs.values())

    def answer(self, line, query, headers, body):
        if line == "POST /identity/token":
            return self._token(parse_qs(body.decode())["apikey"][0])
        if headers.get("Authorization", "").removeprefix("Bearer ") not in self.tokens:
            return _error(401, "The token has expired.")
        routes = {
            "POST /search/v3/resources/search": self._instances,
            "GET /catalog/(.+)": self._plan,
            "GET /backends": lambda: (200, {"devices": [{"name": name} for name in self.queues]}),
            "GET /backends/(.+)/(configuration|properties|status)": self._device,
            "GET /instances/usage": self._usage,
            "POST /sessions": lambda: self._open(json.loads(body), headers["Service-CRN"]),
            "GET /sessions/(.+)": self._session,
            "PATCH /sessions/(.+)": self._close,
            "POST /jobs": lambda: self._submit(body, headers["Service-CRN"]),
            "GET /jobs": lambda: self._listing(query),
            "(GET|POST) /jobs/([^/]+)/?(.*)": lambda _, job, part: self._job(job, part),
        }
        for pattern, route in routes.items():
            if match := re.fullmatch(pattern, line):
                return route(*match.groups())
        return _error(404, line)

    def _token(self, key):
        if key != self.key:
            return 400, {"errorMessage": "Provided API key could not be found."}
        claims = {"iat": int(time.time()), "exp": int(time.time()) + 3600, "n": secrets.token_hex()}
        self.tokens.add(token := jwt.encode(claims, "made-up" * 5))
        return 200, {"access_token": token}

    def _instances(self):
        common = {"tags": [], "doc": {"extensions": {"made": "up"}}}
        items = [
            {"crn": own.crn, "name": own.name, "service_plan_unique_id": own.name, **common}
            for own in self.instances
        ]
        return 200, {"items": items}

    def _plan(self, name):
        (own,) = (own for own in self.instances if own.name == name)
        pricing = {"pricing": {"type": own.pricing}}
        return 200, {"overview_ui": {"en": {"display_name": own.plan}}, "metadata": pricing}

    def _device(self, name, kind):
        if kind == "status":
            length = self.queues[name]
            status = "maintenance" if length is None else "active"
            return 200, {"state": True, "status": status, "length_queue": length or 0}
        document = device.document(name, kind)
        if kind == "properties" and self.calibration:
            self.calibration(document)
        return 200, document

    def _usage(self):
        return 200, {
            "usage_consumed_seconds": self.billed,
            "usage_limit_seconds": self.quota,
            "usage_limit_reached": self.billed >= self.quota,
        }

    def _open(self, request, crn):
        if request["mode"] != "batch" and crn in (
            i.crn for i in self.instances if i.plan == "Open"
        ):
            return self._violation(403, "The Open plan has no sessions.")
        name = f"session-{len(self.sessions)}"
        self.sessions[name] = request | {"id": name, "state": "open", "accepting_jobs": True}
        return 200, self.sessions[name]

    def _session(self, name):
        own = [job for job in self.jobs.values() if job.request.get("session_id") == name]
        return 200, self.sessions[name] | {"elapsed_time": sum(job.billed + 1 for job in own)}

    def _close(self, name):
        self.sessions[name]["accepting_jobs"] = False
        return 204, ""

    def _submit(self, body, crn):
        request = json.loads(body)
        fate, program = (
            self.fates.pop(0) if self.fates else "done",
            device.decode(request["params"]),
        )
        job = Job(f"job-{len(self.jobs)}", request, program, crn, fate, self.listing_lag)
        self.submitted.append(time.time())
        if sum(time.time() - at < 60 for at in self.submitted) > self.jobs_per_minute:
            return self._violation(429, "Too many jobs in a minute.")
        if len(body) > 50e6 or len(request["tags"]) > 5 or request.get("cost", 0) > 3 * 3600:
            return self._violation(400, "The job is too large.")
        if job.executions > 10**7 or program.shots > 100_000:
            return self._violation(400, "Too many executions.")
        if self.billed >= self.quota:
            return _error(409, f"The quota of {crn} is used up.")
        session = self.sessions.get(request.get("session_id"))
        if session and not session["accepting_jobs"]:
            return _error(400, "The session has been closed.", 1217)
        if not device.is_native(request["backend"], program):
            self.violations.append("The circuit is not native.")
            job.fate = "invalid"
        self.jobs[job.id] = job
        return 200, {"id": job.id, "backend": request["backend"]}

    def _listing(self, query):
        listed = []
        for job in self.jobs.values():
            job.hidden -= 1
            is_wanted = not self.filters_tags or {*query["tags"]} <= {*job.request["tags"]}
            listed += [self._view(job)] * (job.hidden < 0 and is_wanted)
        offset = int(query.get("offset", [0])[0])
        return 200, {"jobs": listed[offset : offset + 20], "count": len(listed)}

    def _job(self, name, part):
        if not (job := self.jobs.get(name)):
            return _error(404, "No such job.")
        if part == "cancel":
            if job.status not in ("Queued", "Pondering"):
                return _error(409, "The job has ended.")
            job.status = "Cancelled"
            return 204, ""
        if part == "metrics":
            self.bill_lag -= 1
            status = "pending" if self.bill_lag >= 0 else "complete"
            return 200, {"usage": {"status": status, "qpu_charge_time_seconds": job.billed}}
        if job.status == "Queued" and not self.held:
            self._run(job)
        return 200, job.result if part == "results" else self._view(job)

    def _run(self, job):
        seconds = math.ceil((2 + 0.00026 * job.executions) * self.slowness)
        if self.obeys_allowance and seconds > job.request["cost"]:
            job.fate, seconds = "overran", job.request["cost"]
        job.status, job.code = FAILURES.get(job.fate, ("Completed", None))
        job.billed = seconds if job.fate in ("done", "empty", "overran") else job.fate == "failed"
        if job.fate == "expired":
            self._close(job.request["session_id"])
        if job.fate == "done":
            request = job.request
            job.result = device.run(
                request["backend"], job.program, request["params"], self.rng, self.noisy
            )

    def _view(self, job):
        state = {"status": job.status, "reason": job.code and "Made up.", "reason_code": job.code}
        shared = {key: job.request.get(key) for key in ("backend", "tags", "session_id")}
        return {"id": job.id, "state": state, "program": {"id": "executor"}, **shared}

    def _violation(self, status, message):
        self.violations.append(message)
        return _error(status, message)


def _error(status, message, code=None):
    return status, {"errors": [{"message": message, "code": code or status}]}
