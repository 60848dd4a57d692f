"""ipywidgets over the figures of workbench.views."""
