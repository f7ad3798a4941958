"""Where the work runs. None of these settings changes a result."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

Word = Annotated[str, Field(pattern=r"^[\w][\w.,:@+-]*$")]
"""A name that cannot be anything more in a job script."""


class Pool(BaseModel):
    """The SLURM jobs of one kind of worker."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)

    jobs: int = Field(ge=0, le=10_000, description="The most jobs at once. With no GPU jobs, CPUs run the networks.")
    cores: int = Field(ge=1, description="Of a job. A CPU job has a worker on each; a GPU job has one worker.")
    memory: str = Field(pattern=r"^\d+(\.\d+)? ?[MGT]i?B?$", description="Of a job, such as 24GB.")
    walltime: str = Field(
        "02:00:00", pattern=r"^(\d+-)?\d+:\d\d:\d\d$", description="Of a job, as [days-]hours:minutes:seconds."
    )
    partition: Word | None = Field(None, description="By default the cluster's own default.")
    account: Word | None = Field(None, description="To charge.")
    interface: Word | None = Field(None, description="The workers' network interface, such as ib0.")
    gres: Word | None = Field(None, description="What --gres asks for. A GPU job must get exactly one card.")
    directives: tuple[Annotated[str, Field(pattern=r"^-[^\r\n]+$")], ...] = Field(
        (), description="More #SBATCH options, such as --qos=long."
    )
    prologue: tuple[str, ...] = Field((), description="Shell commands that run first, such as `module load cuda`.")


class ClusterSettings(BaseModel):
    """The scheduler, and its workers."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)

    address: str = Field("local", title="cluster", description="`local`, `slurm`, or a running scheduler's address.")
    workers: int | None = Field(None, ge=1, description="Local CPU workers. By default one a core, as memory allows.")
    dashboard: str = Field("127.0.0.1:8787", description="Where the dashboard listens.")
    interface: Word | None = Field(
        None, description="The interface on which SLURM's workers reach the scheduler. By default the host name's."
    )
    in_flight: int | None = Field(None, ge=1, description="Pointings at once. By default two, and one per 8 workers.")
    gpu_stand_in: bool = Field(False, description="For tests only: a GPU worker whose card is unusable uses its CPU.")
    cpu: Pool = Pool(jobs=8, cores=8, memory="24GB")
    gpu: Pool = Pool(jobs=1, cores=2, memory="8GB", gres="gpu:1")
