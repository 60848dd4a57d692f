"""HIP's statuses."""

import re

from workbench.programs.hip import header

# As hipGetErrorString words the common statuses. The rest are spelt from their names.
MEANINGS = {
    "hipSuccess": "no error",
    "hipErrorInvalidValue": "invalid argument",
    "hipErrorInvalidConfiguration": "invalid configuration argument",
    "hipErrorInvalidPitchValue": "invalid pitch argument",
    "hipErrorInvalidSymbol": "invalid device symbol",
    "hipErrorInvalidMemcpyDirection": "invalid copy direction for memcpy",
    "hipErrorInvalidDevice": "invalid device ordinal",
    "hipErrorInvalidImage": "device kernel image is invalid",
    "hipErrorNoBinaryForGpu": "no kernel image is available for execution on the device",
    "hipErrorInvalidHandle": "invalid resource handle",
    "hipErrorNotFound": "named symbol not found",
    "hipErrorNotReady": "device not ready",
    "hipErrorIllegalAddress": "an illegal memory access was encountered",
    "hipErrorAssert": "device-side assert triggered",
    "hipErrorLaunchFailure": "unspecified launch failure",
    "hipErrorNotSupported": "operation not supported",
    "hipErrorUnknown": "unknown error",
}


class HipError(Exception):
    """Ends a call with a status, such as "InvalidValue". A `reason` goes to stderr."""

    def __init__(self, status: str, reason: str = "") -> None:
        self.status = header.constants.get(status) or header.constants[f"hipError{status}"]
        self.reason = reason


def require(condition: object, status: str = "InvalidValue", reason: str = "") -> None:
    if not condition:
        raise HipError(status, reason)


def name_of(status: int, enum: str = "hipError_t") -> str | None:
    return next((name for name, value in header.enums[enum].items() if value == status), None)


def meaning_of(status: int) -> str:
    name = name_of(status) or "hipErrorUnknown"
    words = re.sub(r"(?<=.)(?=[A-Z][a-z])", " ", name.removeprefix("hipError"))
    return MEANINGS.get(name, words.lower())
