import operator

from rich.console import Console

from radshear.cluster.driver import Driver


def test_plans_grow_with_their_results_and_fail_alone(client):
    driver, active, most = Driver(client, Console()), set(), []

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


def test_a_local_cluster_listens_on_loopback_alone(client):
    def listening():
        import psutil

        return {c.laddr.ip for c in psutil.Process().net_connections() if c.status == "LISTEN"}

    assert set.union(listening(), *client.run(listening).values()) == {"127.0.0.1"}
