# Test B and C against A under ~ batch + condition: Rscript studies_peers.R METHODS DIRECTORY...
# Each directory has libraries.csv and featureCounts' counts.txt, and gets METHOD_CONDITION.tsv.
arguments <- commandArgs(trailingOnly = TRUE)
methods <- strsplit(arguments[1], ",")[[1]]
for (method in methods) suppressMessages(library(method, character.only = TRUE))
for (directory in arguments[-1]) {
  libraries <- read.csv(file.path(directory, "libraries.csv"), stringsAsFactors = TRUE)
  table <- read.delim(file.path(directory, "counts.txt"), comment.char = "#")
  counts <- as.matrix(table[, -(1:6)])
  rownames(libraries) <- colnames(counts)
  write_result <- function(method, condition, log2_fold, q) {
    result <- data.frame(start = table$Start - 1, end = table$End, log2_fold = log2_fold, q = q)
    path <- file.path(directory, paste0(method, "_", condition, ".tsv"))
    write.table(result, path, sep = "\t", quote = FALSE, row.names = FALSE)
  }
  if ("DESeq2" %in% methods) {
    fit <- DESeq(DESeqDataSetFromMatrix(counts, libraries, ~ batch + condition), quiet = TRUE)
    for (condition in c("B", "C")) {
      result <- results(fit, contrast = c("condition", condition, "A"), alpha = 0.05)
      write_result("DESeq2", condition, result$log2FoldChange, result$padj)
    }
  }
  if ("edgeR" %in% methods) {
    design <- model.matrix(~ batch + condition, libraries)
    data <- estimateDisp(calcNormFactors(DGEList(counts)), design)
    fit <- glmQLFit(data, design)
    for (condition in c("B", "C")) {
      result <- glmQLFTest(fit, coef = paste0("condition", condition))$table
      write_result("edgeR", condition, result$logFC, p.adjust(result$PValue, "BH"))
    }
  }
}
