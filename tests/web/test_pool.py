"""The bounds on queries, with real child processes."""

import asyncio
import json
import math
import os
import signal
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import psutil

from oddpair.queries.atlas import MapOptions
from oddpair.runtime.children import ChildProcess
from oddpair.runtime.memory_demand import MemoryDemand
from oddpair.settings.queries import TopOptions
from oddpair.web import governor, pool
from tests.web.serving import Site

MEMORY = 1 << 40


def with_pool(state, scenario, demand=None):
    async def stays():
        return False

    async def run():
        queries = pool.QueryPool(state, MEMORY, Event(), demand)
        others = set(psutil.Process().children())

        async def ask(name, options):
            answer = await queries.ask(name, options, 1, stays)
            return answer.status, json.loads(answer.body)

        def children():
            return list(set(psutil.Process().children()) - others)

        try:
            async with asyncio.timeout(120):
                await scenario(ask, children)
        finally:
            queries.close()
        assert not children()

    with ThreadPoolExecutor() as thread:  # Playwright keeps a loop running on this one.
        thread.submit(asyncio.run, run()).result()


async def until(condition):
    while not (outcome := condition()):
        await asyncio.sleep(0.01)
    return outcome


def test_a_stuck_query_holds_up_no_quick_one_and_is_stopped(state, monkeypatch):
    monkeypatch.setattr(pool, "MOST_WAITING", 1)
    submit = ChildProcess.submit

    def submit_frozen(child, request, reply_type):
        if request.name == "map":
            os.kill(child.pid, signal.SIGSTOP)
        return submit(child, request, reply_type)

    monkeypatch.setattr(ChildProcess, "submit", submit_frozen)

    async def scenario(ask, children):
        stuck = asyncio.create_task(ask("map", MapOptions()))
        (child,) = await until(children)
        assert (await ask("top", TopOptions()))[0] == 200
        assert (await ask("map", MapOptions(limit=50)))[0] == 429
        os.kill(child.pid, signal.SIGALRM)
        child.resume()
        status, body = await stuck
        assert status == 503 and "stopped after 120 seconds" in body["error"]

    with_pool(state, scenario)


def test_a_query_that_would_pass_the_memory_limit_is_refused(state, monkeypatch):
    async def scenario(ask, children):
        status, body = await ask("map", MapOptions())
        assert status == 503 and "--memory" in body["error"]
        assert (await ask("top", TopOptions()))[0] == 200

    # Leave 140 MiB free, whatever the tests' own process and its other children hold.
    monkeypatch.setattr("oddpair.runtime.process_memory._CENSUS_SECONDS", math.inf)
    monkeypatch.setattr(
        governor, "_MARGIN", MEMORY - psutil.Process().memory_info().rss - (140 << 20)
    )
    with_pool(state, scenario)


def test_a_query_waits_for_a_backlog_to_give_way(state, monkeypatch):
    demand, free = MemoryDemand(), [0]
    monkeypatch.setattr(governor.MemoryGovernor, "_free", lambda *_: free[0])

    async def scenario(ask, children):
        assert (await ask("top", TopOptions()))[0] == 503  # A live intake has nothing to give up.
        demand.can_be_met = True
        answer = asyncio.create_task(ask("top", TopOptions()))
        await until(lambda: demand.is_raised)
        assert not answer.done()
        free[0] = MEMORY
        assert (await answer)[0] == 200

    with_pool(state, scenario, demand)


def test_a_query_that_needs_more_has_the_intake_pause_until_it_is_answered(state, monkeypatch):
    demand = MemoryDemand()
    demand.can_pause = True
    monkeypatch.setattr(governor.MemoryGovernor, "_free", lambda *_: MEMORY * demand.is_paused)

    async def scenario(ask, children):
        answer = asyncio.create_task(ask("top", TopOptions()))
        await until(lambda: demand.wants_pause)
        demand.can_be_met = True
        await asyncio.to_thread(demand.pause, lambda: None, lambda: False)
        assert (await answer)[0] == 200 and not children()

    with_pool(state, scenario, demand)


def test_view_has_a_process_ready_for_its_first_query(state):
    with Site("view", "--state", state) as site:
        server = psutil.Process(site.process.pid)
        (child,) = server.children()
        assert not [file for file in child.open_files() if file.path.endswith(".sst")]
        assert site.ask("records")["rows"] and server.children() == [child]


def test_a_process_lives_only_while_it_is_needed(state, monkeypatch, tmp_path):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))

    async def scenario(ask, children):
        assert not children()
        first = await ask("top", TopOptions(limit=2))
        children()[0].kill()
        await until(lambda: not children())
        assert (await ask("top", TopOptions(limit=3)))[1]["rows"][:2] == first[1]["rows"]
        monkeypatch.setattr(governor, "IDLE_SECONDS", 0)
        await until(lambda: not children() and not list(tmp_path.iterdir()))

    with_pool(state, scenario)
