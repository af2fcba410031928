"""Holds a job still at one frame, so that a test can act there however fast the machine is.

Python loads this into the processes of a service whose PYTHONPATH names this folder. With
SEGCORE_HOLD="track 40", a job lingers on that frame until a checkpoint is due, and then waits
before the next one: for SIGCONT, or until its worker tells it to stop.
"""

import logging
import os
import signal
import time
from threading import Event
from weakref import WeakSet

from worker.run.child import Link

phase, frame = os.environ["SEGCORE_HOLD"].split()
tell, reporting, continued = Link.tell, WeakSet(), Event()


def tell_and_hold(link, note):
    if progress := getattr(note, "progress", None):
        if link not in reporting:
            reporting.add(link)
            logging.warning("first progress", extra=progress.model_dump())
        if (progress.phase, progress.frames_done) == (phase, int(frame)):
            time.sleep(0.25)
        if (progress.phase, progress.frames_done) == (phase, int(frame) + 1):
            while not any(event.is_set() for event in (continued, link.stop, link.hurry)):
                time.sleep(0.02)
    tell(link, note)


Link.tell = tell_and_hold
signal.signal(signal.SIGCONT, lambda *_: continued.set())
