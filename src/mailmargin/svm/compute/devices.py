"""Where kernel values are computed. Everything else, the solver's outer algorithm too, is the same on every device."""

from typing import Any, ClassVar, Protocol

import numpy as np

from mailmargin.support.errors import InputError, MailmarginError, import_extra
from mailmargin.support.threads import Threads
from mailmargin.svm.compute.cpu import Sources
from mailmargin.svm.compute.packing import Packed

DEVICES = ("cpu", "cuda")


class DeviceSources(Protocol):
    """Packed rows on a device, whose panels give their kernel with other rows: see `cpu.Panels`."""

    block_rows: ClassVar[int]  # The best size for a working set.
    lists_flags: ClassVar[bool]  # Whether it can read listed flags.
    packed: Packed
    keeps_rows: bool  # Whether reading a kernel row back is faster than computing it again.

    def __init__(self, packed: Packed) -> None: ...

    def rounding(self) -> np.ndarray:
        """As `precision.rounding`, for this device's arithmetic."""

    def panels(self, packed: Packed, targets: np.ndarray, threads: Threads) -> Any: ...

    def product_among(self, chosen: np.ndarray, weights: np.ndarray, threads: Threads) -> np.ndarray:
        """`K(chosen, chosen) @ weights`."""


Device = type[DeviceSources]


def check_device(name: str) -> Device:
    """The device, or an error if it is not there. There is never a fallback to another."""
    if name not in DEVICES:
        raise InputError(f'There is no device {name!r}. Choose "cpu" or "cuda".')
    if name == "cpu":
        return Sources
    runtime = import_extra("cupy", "cuda").cuda.runtime
    try:
        runtime.getDeviceCount()
    except RuntimeError as error:
        raise MailmarginError(f'No CUDA device was found ({error}). Check the driver, or use device="cpu".') from error
    from mailmargin.svm.compute.cuda import CudaSources

    return CudaSources
