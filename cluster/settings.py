"""Where the work runs."""

from pydantic import BaseModel, ConfigDict, Field


class ClusterSettings(BaseModel):
    """None of these changes a result."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    address: str = Field("local", title="cluster", description="`local`, or the address of a running Dask scheduler.")
    workers: int | None = Field(None, ge=1, description="Local workers. By default one a core, as memory allows.")
    dashboard: str = Field("127.0.0.1:8787", description="Where the local dashboard listens.")
    in_flight: int = Field(3, ge=1, description="Pointings being worked on at once.")
