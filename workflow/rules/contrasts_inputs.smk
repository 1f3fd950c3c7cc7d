from peakdriver.config.contrasts import DIRECTIONS, list_changed_sets, merge_peak_settings

CONTRASTS = PROJECT.contrasts
STUDY_GENOME = [GENOME] if REFERENCE.fasta else []
CHANGED_SETS = list_changed_sets(CONTRASTS)
PEAK_TABLES += expand("results/contrasts/{contrast}/sites.tsv", contrast=CONTRASTS)


wildcard_constraints:
    contrast=build_name_pattern(CONTRASTS),


def list_contrast_files(pattern):
    """Return an input function that fills `pattern` with each sample of a contrast."""
    return lambda wildcards: expand(pattern, sample=CONTRASTS[wildcards.contrast].samples)


def list_contrast_outputs(directory):
    """Return the named outputs of a contrast, whose `directory` is under results/ and work/."""
    tables = ("sites", "counts", "motifs", "loci", "contigs")
    return {
        **{name: f"results/{directory}/{name}.tsv" for name in tables},
        **{f"{name}_bed": f"results/{directory}/{name}.bed" for name in DIRECTIONS},
        "summary": f"results/{directory}/contrast.json",
        "sets": [
            f"work/{directory}/{direction}_{table}.tsv"
            for direction in DIRECTIONS
            for table in ("sites", "regions")
        ],
    }


def list_changed_set_files(name):
    """Return the sites, contigs and regions of CONTRAST/gained or STUDY/CONTRAST/gained."""
    *study, contrast, direction = name.split("/")
    directory = f"studies/{study[0]}/contrasts/{contrast}" if study else f"contrasts/{contrast}"
    sites, regions = (f"work/{directory}/{direction}_{table}.tsv" for table in ("sites", "regions"))
    return [sites, f"results/{directory}/contigs.tsv", regions]


def get_motif_genome(wildcards):
    return STUDY_GENOME if get_pooled_settings(wildcards).find_motifs else []


def get_pooled_settings(wildcards):
    return merge_peak_settings([CHIP[name] for name in CONTRASTS[wildcards.contrast].samples])
