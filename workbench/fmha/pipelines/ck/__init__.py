"""Composable Kernel's own kernels, built one instance at a time. See docs/ck.md."""

from workbench.fmha.pipelines.ck.checkout import edited
from workbench.fmha.pipelines.ck.downloads import available, download

__all__ = ["available", "download", "edited"]
