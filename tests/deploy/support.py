import os
import subprocess
from contextlib import contextmanager
from pathlib import Path

from tests.redis_server import require

ROOT = Path(__file__).parents[2]


def output_of(*command, cwd=ROOT, **variables):
    require(command[0])
    done = subprocess.run(
        map(str, command), cwd=cwd, env=os.environ | variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@contextmanager
def running(*command, **options):
    with subprocess.Popen(map(str, command), **options) as process:
        try:
            yield process
        finally:
            process.kill()
