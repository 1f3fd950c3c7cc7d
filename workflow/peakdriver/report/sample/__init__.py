"""The report section of one sample of reads."""
