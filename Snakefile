include: "workflow/Snakefile"


# Snakemake takes its default target only from the file that it was started with.
workflow.default_target = "all"
