import resource
import signal

import pytest

pytest.register_assert_rewrite("harness")

from harness.lab import Lab  # noqa: E402
from harness.network import private_network  # noqa: E402
from harness.runner import runner, terminal  # noqa: E402, F401
from harness.services.store import Redis  # noqa: E402
from harness.support import unavailable  # noqa: E402


def pytest_configure():
    # A background job or nohup ignores these, and every program that a test starts would inherit that.
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, signal.SIG_DFL)


@pytest.fixture
def lab(request, tmp_path):
    """Has a network namespace of its own whenever the user may make one."""
    with private_network() as private:
        if not private and request.node.get_closest_marker("private_network"):
            unavailable("needs root, to make a network namespace")
        with Lab(tmp_path) as world:
            yield world


@pytest.fixture
def many_descriptors():
    before = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (before[1], before[1]))
    yield
    resource.setrlimit(resource.RLIMIT_NOFILE, before)


@pytest.fixture
def upstream(lab):
    return lab.upstream()


@pytest.fixture
def site(lab):
    """An upstream without TLS."""
    return lab.upstream(tls=False)


@pytest.fixture
def other(lab):
    """A second host, for which no credential is meant."""
    return lab.upstream("other.test")


@pytest.fixture
def redis(lab):
    return Redis(lab).start()


@pytest.fixture
def proxy(lab, upstream):
    """Allows everything on `upstream`."""
    return lab.proxy(upstream.rule())


@pytest.fixture
def client(proxy, upstream):
    return proxy.open(upstream)
