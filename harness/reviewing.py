"""A real `upstander console` process, and a team that reviews through it while it is killed."""

import re
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from itertools import count

import httpx

from harness.console import Client, field
from harness.messages import traffic
from harness.platform import eventually
from upstander.cases.backlog import backlog
from upstander.cases.store import open_database
from upstander.streamer.processes import AppProcess


class ConsoleProcess(AppProcess):
    """It keeps its port when it is started again."""

    def __init__(self, settings, log):
        super().__init__(settings, ["console"], log)
        self._command = [*self._command, "--port", str(self.port)]
        self.address = f"http://127.0.0.1:{self.port}"


@dataclass(frozen=True)
class TeamResult:
    cases: int
    shown_to_several: int
    not_reviewed_once: int  # by the verdicts in Kafka
    not_as_confirmed: int  # where Kafka's verdict or its reviewer is not what a page confirmed
    interrupted: int  # requests that a kill cut off
    estimates: dict
    expected: dict  # from the same verdicts, sent straight to Kafka


def review_as_a_team(platform, straight, cases, *, reviewers=5, kills=2):
    """`straight` is a second platform, which gets the same decisions and has no console."""
    made = traffic(3 * cases)
    decisions = {message["post_id"]: message for message in made.flags + made.audits}
    chosen = set(sorted(decisions, key=lambda name: int(name[1:]))[:cases])
    truth = {name: ["insult"] * (decisions[name]["score"] > int(name[-1]) / 9) for name in chosen}
    for stack in platform, straight:
        for name in "flags", "audits":
            wanted = (message for message in getattr(made, name) if message["post_id"] in chosen)
            stack.send(wanted, stack.settings.topic(name))
    verdicts = [{"id": f"id-{name}", "classes": classes} for name, classes in truth.items()]
    straight.send(verdicts, straight.settings.topic("verdicts"))

    team = _Team(truth)
    console = ConsoleProcess(platform.settings, platform.folder / "console.log")
    with ThreadPoolExecutor(reviewers) as pool, open_database(platform.settings) as store:
        try:
            with console.start():
                eventually(lambda: console.ready() and backlog(store).count == cases)
                clients = {
                    name: Client(console.address).sign_in_as(store, name)
                    for name in (f"reviewer{number}" for number in range(reviewers))
                }
                working = [pool.submit(team.review, *client) for client in clients.items()]
                for number in range(1, kills + 1):
                    team.wait_for(cases * number // (kills + 1), working)
                    console.kill()
                    console.start()
                for future in working:
                    future.result()
        finally:
            team.is_dismissed = True

    given = defaultdict(list)
    for verdict in platform.read("verdicts"):
        given[verdict["post_id"]].append((verdict["reviewer"], verdict["classes"]))
    return TeamResult(
        cases=len(truth),
        shown_to_several=sum(len(names) > 1 for names in team.shown.values()),
        not_reviewed_once=sum(len(given[name]) != 1 for name in truth),
        not_as_confirmed=sum(given[name][-1:] != [team.confirmed.get(name)] for name in truth),
        interrupted=next(team.interruptions),
        estimates=_monitored(platform),
        expected=_monitored(straight),
    )


class _Team:
    def __init__(self, truth):
        self._truth, self.is_dismissed = truth, False
        self.shown, self.confirmed, self.interruptions = defaultdict(set), {}, count()

    def review(self, name, client):
        with client:
            page = self._answer(lambda: client.get("/review"))
            while found := re.search(r'(?s)id="desk".*?secret words of (p\d+)', page.text):
                classes = self._truth[post := found[1]]
                self.shown[post].add(name)
                form = {"verdict": classes} if classes else {"action": "harmless"}
                form |= {"csrf": field(page, "csrf"), "case": ticket(page)}
                page = self._answer(lambda form=form: client.post("/review", data=form))
                if "Saved the last post" in page.text:
                    self.confirmed[post] = name, classes

    def wait_for(self, verdicts, working):
        while len(self.confirmed) < verdicts and not any(future.done() for future in working):
            time.sleep(0.01)

    def _answer(self, request):
        """Like a person, it tries again until the console is back."""
        with suppress(httpx.TransportError):
            return request().raise_for_status()
        next(self.interruptions)
        while not self.is_dismissed:
            time.sleep(0.2)
            with suppress(httpx.TransportError):
                return request().raise_for_status()
        raise RuntimeError("The console did not come back.")


def ticket(page):
    """What names the post on a review page. The form for undo has a field of the same name."""
    return re.search(r'(?s)id="desk".*?name="case" value="([^"]*)"', page.text)[1]


def _monitored(platform):
    with platform.start("monitor"):
        return platform.estimates()
