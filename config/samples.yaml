# List chip samples, studies or cohorts: remove the leading '# ' from the lines that you need.

# chip:
#   ctcf:
#     reads: [rep1.bam, [rep2_lane1.bam, rep2_lane2.bam]]  # replicates; an inner list is lanes
#     control: input.bam        # optional; one path or a list
#     target: CTCF              # optional; a histone mark decides the peak type
#     known_sites: CANNTG       # optional; an IUPAC motif, a motif file or a BED file
#     regions: ["chr17:31927395-31928306"]  # optional; scan profiles to draw
#   ctcf_treated:
#     reads: [treated1.bam, treated2.bam]

# contrasts:
#   treatment:
#     treated: ctcf_treated     # a chip sample or a list; their replicates are the replicates
#     reference: ctcf
#     blocks: [a, b, a, b]      # optional; pairs or batches, the treated replicates first
#     spike_in: dm6_*           # optional; the contigs of a spike-in genome

# studies:
#   atac:
#     libraries: libraries.csv  # library, reads and any columns; or nf-core's or DiffBind's sheet
#     assay: atac               # optional; any setting under peaks
#     design: "~ batch + condition"
#     contrasts:
#       b_vs_a: [condition, B, A]
#       any_condition: [condition]

# cohorts:
#   luad:
#     mutations: luad.maf.gz    # MAF, five-column table, VCFs, or a cBioPortal study directory
#     phenotypes: luad.tsv      # optional; a sample column and any others
#     covered: panel.bed        # what was sequenced; needed for panels
#     genes: [EGFR, KRAS]       # optional; a list or a file; limits the differential tests
#     peaks: [ctcf]             # optional; chip samples, or BED or narrowPeak files
#     where: {age: {min: 50}}   # optional; use only these tumours
#     gene_sets: pathways.gmt   # optional; sets to test as genes are
#     tests:
#       smoking: {phenotype: ever_smoker, adjust_for: [sex, age]}
#       kras: {mutated: KRAS}
#   lusc:
#     mutations: lusc.maf.gz

# pools:
#   lung:
#     cohorts: [luad, lusc]     # each is a prior for the others
#     tests:
#       tissue: {phenotype: cohort}
