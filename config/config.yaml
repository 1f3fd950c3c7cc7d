# Paths are relative to the directory that you run in. The values shown are the defaults.
samples: config/samples.yaml
seed: 1

reference:
  # fasta: hg19.fa.gz           # needed for cohorts, CRAM and motifs; corrects GC bias
  # genes: gencode.gtf.gz       # GTF or GFF3; needed for cohorts
  # blacklist: blacklist.bed    # no site is called here
  # motifs: JASPAR.meme         # names the motifs found
  # gene_covariates: genes.tsv  # gene, then numeric columns that predict mutation rate
  # signatures: cosmic.tsv      # a catalogue in COSMIC's format, to name those found

# A chip sample may override any of these.
peaks:
  assay: auto            # auto | chip | chip_exo | cut_and_run | cut_and_tag | atac
  shape: auto            # auto | sites | regions | domains
  fragment_length: auto  # or base pairs
  duplicates: auto       # auto | keep | remove
  cutoff: auto           # minimum island depth in the negative binomial fit
  profile: learned       # learned | gamma | normal | fixed
  find_motifs: true      # with reference.fasta
  fdr: 0.05

# A cohort or a test may override any of these.
selection:
  model: driver          # driver | mixture | groups
  fdr: 0.1
