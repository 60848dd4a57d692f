"""The workbench's own speed and memory."""
