"""The works that the methods cite, and finding their citations in a paragraph.

A sentence cites as `Viterbi 1967`, `Benjamini and Hochberg 1995` or `Li and others 2011`.
"""

import re

REFERENCES = {
    "Bailey and Elkan 1994": (
        "Bailey TL, Elkan C (1994). Fitting a mixture model by expectation "
        "maximization to discover motifs in biopolymers. Proceedings of ISMB 2:28."
    ),
    "Barndorff-Nielsen 1986": (
        "Barndorff-Nielsen OE (1986). Inference on full or partial "
        "parameters based on the standardized signed log likelihood ratio. Biometrika 73:307."
    ),
    "Benjamini and Hochberg 1995": (
        "Benjamini Y, Hochberg Y (1995). Controlling the false discovery rate: a practical and "
        "powerful approach to multiple testing. Journal of the Royal Statistical Society B 57:289."
    ),
    "Guo and others 2010": (
        "Guo Y and others (2010). Discovering homotypic binding events at high "
        "spatial resolution. Bioinformatics 26:3028."
    ),
    "Guo and others 2012": (
        "Guo Y, Mahony S, Gifford DK (2012). High resolution genome wide "
        "binding event finding and motif discovery reveals transcription factor spatial binding "
        "constraints. PLoS Computational Biology 8:e1002638."
    ),
    "Kharchenko and others 2008": (
        "Kharchenko PV, Tolstorukov MY, Park PJ (2008). Design and "
        "analysis of ChIP-seq experiments for DNA-binding proteins. Nature Biotechnology 26:1351."
    ),
    "Landt and others 2012": (
        "Landt SG and others (2012). ChIP-seq guidelines and practices of "
        "the ENCODE and modENCODE consortia. Genome Research 22:1813."
    ),
    "Li and others 2011": (
        "Li Q, Brown JB, Huang H, Bickel PJ (2011). Measuring reproducibility "
        "of high-throughput experiments. Annals of Applied Statistics 5:1752."
    ),
    "Lund and others 2012": (
        "Lund SP, Nettleton D, McCarthy DJ, Smyth GK (2012). Detecting differential expression in "
        "RNA-sequence data using quasi-likelihood with shrunken dispersion estimates. Statistical "
        "Applications in Genetics and Molecular Biology 11(5)."
    ),
    "Martincorena and others 2017": (
        "Martincorena I and others (2017). Universal patterns of "
        "selection in cancer and somatic tissues. Cell 171:1029."
    ),
    "Mölder and others 2021": (
        "Mölder F and others (2021). Sustainable data analysis with Snakemake. F1000Research 10:33."
    ),
    "Sabarinathan and others 2016": (
        "Sabarinathan R and others (2016). Nucleotide excision repair "
        "is impaired by binding of transcription factors to DNA. Nature 532:264."
    ),
    "Viterbi 1967": (
        "Viterbi AJ (1967). Error bounds for convolutional codes and an "
        "asymptotically optimum decoding algorithm. IEEE Transactions on Information Theory 13:260."
    ),
}
_CITATION = re.compile(f"({'|'.join(map(re.escape, REFERENCES))})")


def split_at_citations(text: str) -> list[str]:
    """Return the fragments of `text`. Those that are citations are keys of `REFERENCES`."""
    return _CITATION.split(text)
