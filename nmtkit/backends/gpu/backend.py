"""The back end for a CUDA GPU on which Triton starts."""

from nmtkit.backends.base import Backend
from nmtkit.backends.gpu import decoding, loss


class TritonBackend(Backend):
    attend_to_rows = staticmethod(decoding.attend_to_rows)
    top_k = staticmethod(decoding.top_k)
    cross_entropy = staticmethod(loss.cross_entropy)
