"""ipywidgets over the figures of workbench.views."""

from workbench.views.widgets.bank_explorer import BankExplorer
from workbench.views.widgets.lds_explorer import LdsExplorer
from workbench.views.widgets.pad_explorer import PadExplorer
from workbench.views.widgets.relayout_explorer import RelayoutExplorer
from workbench.views.widgets.run_panel import RunPanel
from workbench.views.widgets.source_isa import SourceIsa
from workbench.views.widgets.stepper import Stepper
from workbench.views.widgets.sweep_panel import SweepPanel
from workbench.views.widgets.warp_id_explorer import WarpIdExplorer
from workbench.views.widgets.wave_timeline import WaveTimeline

__all__ = [
    "BankExplorer",
    "LdsExplorer",
    "PadExplorer",
    "RelayoutExplorer",
    "RunPanel",
    "SourceIsa",
    "Stepper",
    "SweepPanel",
    "WarpIdExplorer",
    "WaveTimeline",
]
