"""Objectives that fail on cue. They have a module of their own, which worker processes can import."""

import os
import signal
from pathlib import Path

from qdgan.config import Settings
from qdgan.objectives.mle import MLE


class CuedSettings(Settings):
    fuse: str = ""  # a file that, if it exists, is used up and says how to fail


class Cued(MLE):
    settings_class = CuedSettings

    def updates(self, batch):
        if self.step == 3 and (fuse := Path(self.settings.fuse)).is_file():
            how = fuse.read_text()
            fuse.unlink()
            if how == "kill":
                os.kill(os.getpid(), signal.SIGKILL)
            raise KeyboardInterrupt if how == "interrupt" else ZeroDivisionError("on cue")
        return super().updates(batch)


class Witness(MLE):
    """Logs the GPU that Ray has assigned, and which of the test cluster's machines it is on."""

    def judge(self, batches):
        import ray

        machine = ray.get_runtime_context().get_node_labels()["machine"]
        return super().judge(batches) | {"gpus": len(ray.get_gpu_ids()), "machine": int(machine)}
