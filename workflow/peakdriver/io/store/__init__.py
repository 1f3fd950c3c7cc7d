"""Intermediate files that one job writes and the next reads, in Arrow IPC format."""
