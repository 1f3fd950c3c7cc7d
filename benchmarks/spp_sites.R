# SPP's WTD positions. Arguments: ChIP BED, control BED or "-", output table.
suppressMessages(library(spp))
paths <- commandArgs(trailingOnly = TRUE)
set.seed(1)

# SPP's tags are 1-based 5' ends, negative on the minus strand.
read_tags <- function(path) {
  reads <- read.delim(path, header = FALSE)
  split(ifelse(reads$V6 == "+", reads$V2 + 1, -reads$V3), reads$V1)
}

chip <- read_tags(paths[1])
binding <- get.binding.characteristics(
  list(tags = chip), srange = c(50, 500), bin = 5, accept.all.tags = TRUE
)
control <- if (paths[2] == "-") NULL else remove.local.tag.anomalies(read_tags(paths[2]))
positions <- find.binding.positions(
  signal.data = remove.local.tag.anomalies(chip), control.data = control,
  fdr = 0.05, whs = binding$whs, method = spp:::tag.wtd
)
rows <- lapply(names(positions$npl), function(chrom) {
  data.frame(chrom = rep(chrom, nrow(positions$npl[[chrom]])), position = round(positions$npl[[chrom]]$x) - 1)
})
write.table(do.call(rbind, rows), paths[3], sep = "\t", quote = FALSE, row.names = FALSE)
