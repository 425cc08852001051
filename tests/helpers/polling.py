"""Waiting for other processes."""

import time

import psutil

POLL_SECONDS = 0.01
HANG_TIMEOUT_SECONDS = 600  # ends a test that hangs; no passing test depends on it


def wait_until(condition):
    deadline = time.monotonic() + HANG_TIMEOUT_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError
        time.sleep(POLL_SECONDS)


def wait_for_exit(pids):
    wait_until(lambda: all(map(_has_exited, pids)))


def _has_exited(pid):
    try:
        return psutil.Process(int(pid)).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
