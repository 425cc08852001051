"""`ProcessGroup`: a child process and its descendants, which the system kills when rfann exits.

That holds for any exit, even by SIGKILL or from the Task Manager, so no orphaned solver holds a
licence. The group is also apart from the terminal's, so only rfann receives Ctrl-C.
"""

import os
import signal
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

if sys.platform == "win32":
    import psutil
    import win32api
    import win32con
    import win32job

    class ProcessGroup:
        """A job object, which kills its processes when the last handle to it closes."""

        def __init__(self, arguments: Sequence[str] | str, **popen_options: Any) -> None:
            self._job = win32job.CreateJobObject(None, "")
            info_class = win32job.JobObjectExtendedLimitInformation
            info = win32job.QueryInformationJobObject(self._job, info_class)
            info["BasicLimitInformation"]["LimitFlags"] = (
                win32job.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
            )
            win32job.SetInformationJobObject(self._job, info_class, info)
            # It is suspended until it has joined the job, so that none of its children escapes.
            flags = win32con.CREATE_SUSPENDED | subprocess.CREATE_NO_WINDOW
            self.root = subprocess.Popen(arguments, creationflags=flags, **popen_options)
            try:
                access = win32con.PROCESS_SET_QUOTA | win32con.PROCESS_TERMINATE
                handle = win32api.OpenProcess(access, False, self.root.pid)
                win32job.AssignProcessToJobObject(self._job, handle)
                psutil.Process(self.root.pid).resume()
            except BaseException:
                with self.root:
                    self.root.kill()
                raise

        def kill(self) -> None:
            self.root.kill()  # first, or a script could report its killed solver's result
            win32job.TerminateJobObject(self._job, 1)

        def release(self) -> None:
            self._job.Close()

else:

    class ProcessGroup:
        """The process group of a watchdog: a shell that kills it when rfann's pipe closes."""

        def __init__(self, arguments: Sequence[str] | str, **popen_options: Any) -> None:
            self._watchdog = subprocess.Popen(
                ["/bin/sh", "-c", "read line; kill -s KILL 0"],
                stdin=subprocess.PIPE,
                process_group=0,
            )
            try:
                self.root = subprocess.Popen(
                    arguments, process_group=self._watchdog.pid, **popen_options
                )
            except BaseException:
                self.release()
                raise

        def kill(self) -> None:
            if self.root.poll() is None:
                import psutil

                # Launchers such as mpirun move their children to other process groups.
                descendants = []
                with suppress(psutil.Error):
                    descendants = psutil.Process(self.root.pid).children(recursive=True)
                self.root.kill()  # first, or a script could report its killed solver's result
                for descendant in descendants:
                    with suppress(psutil.Error):
                        descendant.kill()
            if self._watchdog.returncode is None:
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(self._watchdog.pid, signal.SIGKILL)

        def release(self) -> None:
            self._watchdog.communicate()
