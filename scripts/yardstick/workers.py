"""What a second worker costs. The load needs one of the two cores, so what it gains cannot be seen."""

import dataclasses

from clients import H1_LOAD
from contenders import Variant
from processes import LOAD_CORE, PROXY_CORE, Failure
from trial import Metrics, Trial, marginal_cost, ready


def on_both_cores(trial: Trial) -> tuple[float, list[int]]:
    """The CPU seconds for a request, and the time that each thread spent under the load."""
    with ready(trial.under("taskset", "-c", f"{PROXY_CORE},{LOAD_CORE}")) as proxy:
        before = proxy.server.ticks_by_thread()
        cost = marginal_cost(proxy.client, proxy.server.cpu_seconds, H1_LOAD, trial.seconds)
        ticks = [after - before.get(thread, 0) for thread, after in proxy.server.ticks_by_thread().items()]
    if cost.cpu_per_request <= 0:
        raise Failure("the run was too short to measure; raise --seconds")
    return cost.cpu_per_request, ticks


def workers(trial: Trial) -> Metrics:
    cpu_of_one, threads_of_one = on_both_cores(dataclasses.replace(trial, variant=Variant.STANDARD))
    cpu_of_two, threads_of_two = on_both_cores(trial)
    if len(threads_of_two) <= len(threads_of_one):
        raise Failure("no second worker was started")
    return {
        "CPU, two over one": cpu_of_two / cpu_of_one,
        "CPU us/request, one": cpu_of_one * 1e6,
        "CPU us/request, two": cpu_of_two * 1e6,
        "busiest thread %, one": 100 * max(threads_of_one) / sum(threads_of_one),
        "busiest thread %, two": 100 * max(threads_of_two) / sum(threads_of_two),
    }
