"""How long each page of the console takes over HTTP, on a site with many users and a long log.

The log is made up: a year of calls, most of them accepted, at three access points. Nobody's voice is stored, as no
page reads one. The searches include the worst kinds: those that match nearly everything, and those that match nothing.

    python -m benchmarks.console [--users 10000] [--log-rows 1000000] [--days 360] [--keep DIR] [--database URL]
"""

import argparse
import random
import statistics
import tempfile
import time
from datetime import timedelta
from pathlib import Path

import httpx2
from anyio.from_thread import start_blocking_portal
from sqlalchemy import insert

from ivr import clock
from ivr.access.operators.accounts import Accounts
from ivr.access.service import Service
from ivr.node.node import Node
from ivr.roles import Role
from ivr.scoring.checks.health import WordHealth
from ivr.store.tables import Attempt, Voice
from ivr.web.server import serving

PASSWORD = "only for this benchmark"
POINTS = {"front-door": 70, "help-desk": 29.9, "server-room": 0.1}
ENDINGS = {
    ("accepted", "voice"): 88,
    ("rejected", "wrong_voice"): 3.5,
    ("hangup", "hung_up"): 3,
    ("unidentified", "unknown_id_word"): 2,
    ("rejected", "bad_audio"): 1.5,
    ("denied", "outside_hours"): 1,
    ("locked", "too_many_failures"): 0.5,
    ("rejected", "replay"): 0.01,
}
BATCH = 20_000
rng = random.Random(0)


def add_users(service, count):
    details = [
        {"name": f"Example user {n}", "external_id": f"E-{n:05}", "phone": str(20000 + n), "groups": ["staff"]}
        for n in range(1, count + 1)
    ]
    users, words = service.people.add_all(details), service.vocabulary("digits").words
    voices = [
        {
            **{"user_id": user.id, "vocabulary": "digits", "stamp": "", "enrolled_at": clock.now()},
            "goat": rng.random() < 0.01,
            "health": {
                word: vars(WordHealth(2 * (rng.random() < 0.001), 0, rng.randint(20, 90) / 10)) for word in words
            },
        }
        for user in users
    ]
    with service.database.writing() as session:
        session.execute(insert(Voice), voices)
    return users


def made_up_call(started_at, user, point, result, reason):
    count = 1 + int(rng.expovariate(1.3))
    score = round(rng.gauss(10, 1.5) if result == "accepted" else rng.gauss(-7, 2), 2)
    answer = {"words": "four nine one", "verdict": "match" if score > 0 else "mismatch", "score": score, "flaw": None}
    return {
        **{"started_at": started_at, "kind": "verification", "via": "call", "access_point": point, "score": score},
        **{"user_id": user.id, "caller_id": user.phone if point == "help-desk" else "door", "channel": "PJSIP/door-1"},
        **{"result": result, "reason": reason, "answer_count": count, "answers": [answer] * count},
        "seconds": round(rng.lognormvariate(1, 0.35) + 2.6 * count, 2),
    }


def fill_log(service, users, count, days):
    first, gap = clock.now() - timedelta(days=days), timedelta(days=days) / count
    for start in range(0, count, BATCH):
        rows = range(start, min(start + BATCH, count))
        points, endings = (rng.choices(list(each), each.values(), k=len(rows)) for each in (POINTS, ENDINGS))
        calls = [
            made_up_call(first + row * gap, rng.choice(users), point, *ending)
            for row, point, ending in zip(rows, points, endings, strict=True)
        ]
        with service.database.writing() as session:
            session.execute(insert(Attempt.__table__), calls)


def paths(service):
    number, users = service.people.search(limit=1)[0].number, service.people.count()
    long_ago = (clock.now() - timedelta(days=200)).date()
    lately = (clock.now() - timedelta(days=30)).date()
    people = ["", "?q=user", "?q=nobody", f"?offset={users - 50}", "?only=failing_words", "?only=not_enrolled"]
    people += ["/new", f"/{number}", f"/{number}/erase"]
    log = ["", "/1", "?before=100", f"?since={long_ago}&until={long_ago}", "?reason=replay", "?reason=fault"]
    log += ["?q=user", "?q=user+12", f"?q={number}", "?q=door", "?q=nobody", "?access_point=server-room"]
    log += ["?q=user&result=busy", "?q=user&reason=replay", "?q=nobody&result=accepted", f"?q={number}&reason=voice"]
    log += ["?q=door&access_point=help-desk", "?result=accepted&reason=hung_up", "?result=accepted&access_point=gone"]
    log += ["?access_point=front-door&reason=fault", "?access_point=server-room&reason=replay"]
    log += [f"?purpose={each}" for each in ("live", "pilot", "trial", "enrolment", "live&reason=replay")]
    log += ["?after=100", "?q=nobody&purpose=live", f"?purpose=live&since={lately}&result=accepted&answers=8%2B"]
    people += ["/groups", "/import", "?only=keeps_failing", "?sort=active_at&down=true", "?q=group:staff"]
    others = ["/?days=1", "/", "/?days=30", "/now", "/security", "/try", "/administration", "/sign-in"]
    others += ["/invitations", "/invitations?only=expired", "/alerts", "/administration?q=nobody", "/account"]
    others += ["/access-points", "/pbx", "/desk"]
    others += ["/api/v1/users", "/api/v1/log"]
    return [*others, *(f"/people{rest}" for rest in people), *(f"/log{rest}" for rest in log)]


def measure(service):
    print("| Page | First, ms | Median of 5, ms | Its CPU, ms |\n|---|---|---|---|")
    with (
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(serving(Node(service))) as console,
        httpx2.Client(base_url=console.url, trust_env=False, timeout=60) as browser,
    ):
        time.sleep(3)  # about as long as signing in takes a person
        browser.post("/sign-in", data={"name": "admin", "password": PASSWORD})
        for path in paths(service):
            walls, cpus = [], []
            for _ in range(5):
                wall, cpu = time.perf_counter(), time.process_time()
                browser.get(path).raise_for_status()
                walls.append(1000 * (time.perf_counter() - wall)), cpus.append(1000 * (time.process_time() - cpu))
            print(
                f"| `{path}` | {walls[0]:.0f} | {statistics.median(walls):.0f} | {statistics.median(cpus):.0f} |",
                flush=True,
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--users", type=int, default=10_000)
    parser.add_argument("--log-rows", type=int, default=1_000_000)
    parser.add_argument("--days", type=int, default=360)
    parser.add_argument("--keep", type=Path, help="a folder in which to keep the site for the next run")
    parser.add_argument("--database", help="the URL of an empty PostgreSQL database")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        data = options.keep or Path(temporary)
        data.mkdir(exist_ok=True)
        settings = [
            '[web]\nlisten = "127.0.0.1:0"\n[scoring]\npublished_model = "none"',
            *(f"[access_points.{name}]" for name in POINTS),
        ]
        settings += [f'[storage]\ndatabase = "{options.database}"'] * bool(options.database)
        (data / "voicelatch.toml").write_text("\n".join(settings))
        with Service.open(data, create=True) as service:
            if not service.people.count():
                Accounts(service.store).add("admin", PASSWORD, Role.ADMIN, actor="benchmark")
                fill_log(service, add_users(service, options.users), options.log_rows, options.days)
            measure(service)


if __name__ == "__main__":
    main()
