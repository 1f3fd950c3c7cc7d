# DESeq2's test of the condition: Rscript contrasts_deseq2.R COUNTS REPLICATES OUT
# REPLICATES has a column `treated`, and may have `block` and `size_factor`.
suppressMessages(library(DESeq2))
paths <- commandArgs(trailingOnly = TRUE)
replicates <- read.delim(paths[2])
replicates$treated <- factor(as.logical(replicates$treated))
design <- if (is.null(replicates$block)) ~treated else ~ block + treated
counts <- as.matrix(read.delim(paths[1]))
rownames(replicates) <- colnames(counts)
data <- DESeqDataSetFromMatrix(counts, replicates, design)
if (!is.null(replicates$size_factor)) sizeFactors(data) <- replicates$size_factor
found <- results(DESeq(data, quiet = TRUE), alpha = 0.05)
fold <- found$log2FoldChange
table <- data.frame(
  log2_fold = fold, ci_low = fold - 1.96 * found$lfcSE, ci_high = fold + 1.96 * found$lfcSE,
  q = found$padj
)
write.table(table, paths[3], sep = "\t", quote = FALSE, row.names = FALSE)
