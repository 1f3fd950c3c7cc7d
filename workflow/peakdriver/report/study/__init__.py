"""The report section of a study."""
