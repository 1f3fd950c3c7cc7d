"""Quality control: ENCODE's `checks`, the `negative_control`, the `idr` and the MultiQC file."""
