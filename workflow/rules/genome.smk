rule pack_genome:
    input:
        fasta=mark_user_input(REFERENCE.fasta),
    output:
        genome=GENOME,
    log:
        "logs/pack_genome.log",
    group:
        "reference"
    conda:
        ENVIRONMENT
    resources:
        **REFERENCE_RESOURCES,
    params:
        code=hash_script("pack_genome.py"),
    script:
        "../../scripts/pack_genome.py"
