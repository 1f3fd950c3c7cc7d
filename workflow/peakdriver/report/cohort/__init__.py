"""The report section of one tumour cohort."""
