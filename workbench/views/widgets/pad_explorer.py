"""Pick a padding for TDM, and see the banks that a read of the tile then touches."""

import ipywidgets

from workbench.fmha.pipelines.tdm_padding import AMOUNTS, INTERVALS, Padding
from workbench.studies.tdm.pad_search import BANKS, WIDTHS, read_padded
from workbench.views import markup
from workbench.views.lds import lane_banks
from workbench.views.widgets.panel import Panel, Picture, choice


class PadExplorer(Panel):
    """Each change copies a tile of 64 keys on gfx1250, and reads it as qr_tdm does."""

    purpose = "TDM padding"

    def __init__(self) -> None:
        self.tensor = choice("Tile", [("K, plain reads", "k"), ("V, transposing reads", "v")])
        self.columns = choice("Columns", WIDTHS, 128)
        self.amount = choice("Bytes of each pad", AMOUNTS)
        self.every = choice("Bytes between pads", INTERVALS, 256)
        self.summary, self.picture = ipywidgets.HTML(), Picture()
        controls = [self.tensor, self.columns, self.amount, self.every]
        super().__init__(controls, [self.summary, self.picture])
        self.watch(*controls)

    def refresh(self) -> None:
        padding = Padding(self.amount.value, self.every.value)
        launch, tile = read_padded(self.tensor.value, self.columns.value, padding)
        table = launch.instructions
        reads = table[table["text"].str.startswith("ds_load") & (table["count"] > 0)]
        worst = reads.sort_values("lds_conflicts", ascending=False, kind="stable")["pc"].iloc[0]
        self.picture.show(lane_banks(launch.banks(int(worst)), BANKS))
        size = padding.padded(tile.nbytes)
        self.summary.value = markup.paragraph(
            f"{reads['lds_conflicts'].sum():,} conflict cycles to read the tile once, in {size:,} "
            f"bytes of LDS ({size / tile.nbytes - 1:.1%} more than dense). One read:",
            f"Padding: {padding}.",
        )
