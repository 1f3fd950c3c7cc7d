"""From somatic mutations to tests for selection. docs/methods/selection-model.md gives the method.

1. `build_reference` lists every gene's possible mutations: a `reference.CodingReference`.
2. `build_cohort` annotates the calls and selects the tumours: a `cohort.Cohort`.
3. `spectra` fits each tumour's mutation spectrum.
4. `background` fits the neutral rates, and so each gene's expected counts.
5. `gene_test` tests for an excess over those, in genes and at single codons.
6. `weights` estimates which mutations are likely drivers.
7. `question` builds a phenotype's design and `differential` tests it; `phenotype_test` runs both.

`pipeline` runs steps 3 to 6. `regulatory` has steps 4 to 6 for binding sites, `findings` has the
further tables of a cohort, and `pools` combines cohorts.
"""
