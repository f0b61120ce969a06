"""Killing a job at a chosen step, as `kill -9` does: nothing is rolled back, closed or cleaned up."""

import itertools
import os
import sys
import traceback
import warnings

from sqlalchemy import Engine, event

_CHANGES_A_FOLDER = {"os.rename", "os.link", "os.remove", "os.mkdir", "os.symlink", "os.chmod", "shutil.move"}
_KILLED = 9


def killed(job, step):
    """Runs the job in a copy of this process, which dies before its `step`th commit or change to a folder.

    False if the job finished first. This process must not have the same SQLite file open.
    """
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # other tests' idle threads
        child = os.fork()
    if child:
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        assert status in (0, _KILLED), "the job failed by itself"
        return status == _KILLED

    steps = itertools.count(1)

    def take_step(*_):
        if next(steps) == step:
            os._exit(_KILLED)

    try:
        event.listen(Engine, "commit", take_step)
        sys.addaudithook(lambda name, _: name in _CHANGES_A_FOLDER and take_step())
        job()
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)


def leftovers(*folders):
    return [path for folder in folders for path in folder.glob(".*")]
