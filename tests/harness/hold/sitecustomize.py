"""Holds steps still, so that a test can act there however fast the machine is.

Python loads this into every process of a deployment. SEGCORE_HOLD names a file. While that lists a
step's kind or name, the step does its work, logs "held", and waits to be counted as finished.
"""

import logging
import os
import sys
import time
from pathlib import Path

if "--billiard-fork" in sys.orig_argv:
    from worker.run import task

    work, switch = task.work, Path(os.environ["SEGCORE_HOLD"])

    def work_and_hold(space, record):
        outcome, names = work(space, record), {record.step.kind, record.step.name}
        if names & set(switch.read_text().split()):
            logging.warning("held", extra={"job_id": space.job.id, "step": record.step.name})
        while names & set(switch.read_text().split()):
            space.stay_alive()
            time.sleep(0.02)
        return outcome

    task.work = work_and_hold
