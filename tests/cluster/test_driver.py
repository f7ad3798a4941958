import operator
import os

import psutil
import pytest
from distributed import Client
from rich.console import Console

from radshear.cluster import gpus
from radshear.cluster.connection import Connection, connect
from radshear.cluster.display import Display
from radshear.cluster.driver import Driver
from radshear.cluster.settings import ClusterSettings


def test_plans_grow_with_their_results_and_fail_alone(client):
    driver, active, most = Driver(Connection(client, [], 2), Display(Console(), 4, "plans", "items")), set(), []

    def plan(name, divisor):
        active.add(name)
        most.append(len(active))
        try:
            (count,) = yield [driver.submit("count", name, operator.floordiv, 12, divisor)]
            yield []
            return sum((yield [driver.submit("square", name, pow, n, 2) for n in range(count)]))
        finally:
            active.remove(name)

    outcomes = driver.run(((name, plan(name, d)) for name, d in zip("abcd", (4, 0, 3, 12), strict=True)), in_flight=2)
    assert isinstance(outcomes.pop("b"), ZeroDivisionError)
    assert outcomes == {"a": 5, "c": 14, "d": 0}
    assert max(most) == 2
    assert driver.ledger.stages["square"]["tasks"] == 8
    assert driver.display.line() == "4 of 4 plans, 0.0 items/s, 0:00:00 left"


def test_a_local_cluster_pins_its_cards_and_admits_nobody_else(monkeypatch, tmp_path):
    monkeypatch.setattr(gpus, "visible_cards", lambda: ["3", "5"])
    with connect(ClusterSettings(workers=1, dashboard="0"), 1e9, True, tmp_path) as connection:
        client = connection.client
        resources = {address: worker["resources"] for address, worker in client.scheduler_info()["workers"].items()}
        cards = {card: resources[address] for address, card in client.run(os.getenv, "CUDA_VISIBLE_DEVICES").items()}
        assert cards == {"": {"CPU": 1}, "3": {"GPU": 1}, "5": {"GPU": 1}}
        assert set(client.run(os.getenv, "OMP_NUM_THREADS").values()) == {"1"}
        processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
        assert {c.laddr.ip for p in processes for c in p.net_connections() if c.status == "LISTEN"} == {"127.0.0.1"}
        with pytest.raises(OSError):
            Client(client.scheduler.address.replace("tls", "tcp"), timeout=1, set_as_default=False)
