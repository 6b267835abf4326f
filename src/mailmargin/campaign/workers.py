"""One way to run folds, grid points and compared models: on this machine's cores, or on a Dask cluster."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, Protocol, TypeVar

from mailmargin.support import progress
from mailmargin.support.errors import InputError, MailmarginError, import_extra
from mailmargin.support.threads import map_with_progress

Shared = TypeVar("Shared")
Item = TypeVar("Item")
Result = TypeVar("Result")

_PATIENCE_SECONDS = 10  # For a scheduler to answer, and then for a worker to join it.


class Run(Protocol):
    """Returns `[work(shared, item) for item in items]`. `work` must be a plain function of its arguments."""

    def __call__(
        self, work: Callable[[Shared, Item], Result], items: Sequence[Item], shared: Shared, description: str
    ) -> list[Result]: ...


def in_turn(
    work: Callable[[Shared, Item], Result], items: Sequence[Item], shared: Shared, description: str
) -> list[Result]:
    """For work that uses every core by itself, or that is already one job among others."""
    return [work(shared, item) for item in progress.track(items, description)]


def local(
    work: Callable[[Shared, Item], Result], items: Sequence[Item], shared: Shared, description: str
) -> list[Result]:
    """A thread for each core. BLAS, LightGBM and the compiled loops all release the GIL."""
    return map_with_progress(partial(work, shared), items, description)


@contextmanager
def workers(scheduler: str | None) -> Iterator[Run]:
    """The way to run jobs: on the Dask scheduler at this address, or here if there is none."""
    if scheduler is None:
        yield local
    else:
        with connect(scheduler) as client:
            yield _Cluster(client)


@contextmanager
def connect(address: str) -> Iterator[Any]:
    """A Dask client whose scheduler has at least one worker."""
    distributed = import_extra("distributed", "dask")
    try:
        client = distributed.Client(address, timeout=_PATIENCE_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address}. Start one with `dask scheduler`, or leave out --scheduler."
        ) from error
    with client:
        try:
            client.wait_for_workers(1, timeout=_PATIENCE_SECONDS)
        except TimeoutError as error:
            raise InputError(f"The scheduler has no workers. Start some with `dask worker {address}`.") from error
        try:
            yield client
        except distributed.KilledWorker as error:
            raise MailmarginError("The same job killed several Dask workers. Give each more memory.") from error
        except distributed.client.FutureCancelledError as error:
            raise MailmarginError(f"The Dask scheduler at {address} was lost. Run the command again.") from error


class _Cluster:
    def __init__(self, client: Any) -> None:
        self._client = client

    def __call__(
        self, work: Callable[[Shared, Item], Result], items: Sequence[Item], shared: Shared, description: str
    ) -> list[Result]:
        # Scattered data dies with its worker. As a job's result it stays with the scheduler, and is sent again.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            held = self._client.submit(_open, _Parcel(shared), pure=False)
            jobs = [self._client.submit(_work_on, _Parcel((work, item)), held, pure=False) for item in items]
        return [job.result() for job in progress.track(jobs, description)]


class _Parcel:
    """Keeps Dask from searching tuples and lists for tasks, and from rebuilding them as other types."""

    def __init__(self, contents: Any) -> None:
        self.contents = contents


def _open(parcel: _Parcel) -> _Parcel:
    return parcel


def _work_on(job: _Parcel, shared: _Parcel) -> Any:
    work, item = job.contents
    return work(shared.contents, item)
