import re
import shlex
from pathlib import Path

from torch.distributed import run


def test_the_documented_script_gives_every_worker_a_core_and_the_time_to_save():
    page = (Path(__file__).parents[2] / "docs/clusters.md").read_text(encoding="utf-8")
    script = re.search(r"```bash\n(.*?)```", page, re.DOTALL)[1].replace("\\\n", "")
    slurm = dict(re.findall(r"--([\w-]+)=(\S+)", script.partition("srun")[0]))
    torchrun = run.parse_args(shlex.split(script.partition(" torchrun ")[2]))
    assert 30 < torchrun.shutdown_timeout < int(slurm["signal"].removeprefix("TERM@"))
    assert int(slurm["cpus-per-task"]) >= int(torchrun.nproc_per_node)
