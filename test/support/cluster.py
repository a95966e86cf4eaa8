"""A Ray cluster of two cores, on loopback."""

import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec

import pytest
from support.scenes import child_env

CLUSTER = """
import sys, ray, ray._private.node
# Even with the dashboard and usage statistics off, this process asks cloud metadata servers where it is.
assert hasattr(ray._private.node.Node, "start_api_server")
ray._private.node.Node.start_api_server = lambda *args, **kwargs: None
context = ray.init(
    address="local", num_cpus=2, num_gpus=0, include_dashboard=False, object_store_memory=80 * 2**20,
    resources={"TPU": 0}, _temp_dir=sys.argv[1], log_to_driver=False,
)
print(context.address_info["gcs_address"], flush=True)
sys.stdin.read()
"""


@contextmanager
def cluster(home, **more):
    """Yield its address, and the environment for a program that joins it."""
    if not find_spec("ray"):
        pytest.skip("needs the extra 'ray'")
    # Without multi-machine support, Ray stays on loopback and seeks no route to the outside.
    env = child_env(
        RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0", RAY_USAGE_STATS_ENABLED="0", HOME=str(home), **more
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "env": env}
    with ExitStack() as stack:
        for _ in range(2):  # Ray's own start-up times out now and then.
            sockets = stack.enter_context(tempfile.TemporaryDirectory())  # A socket's path must be short.
            started = subprocess.Popen([sys.executable, "-c", CLUSTER, sockets], **pipes)
            if address := stack.enter_context(started).stdout.readline().strip():
                break
        assert address.startswith("127.0.0.1:")
        yield address, env
