# SPP's NSC and RSC, as phantompeakqualtools reports them. Arguments: BED6 reads, read length in bp.
suppressMessages(library(spp))
arguments <- commandArgs(trailingOnly = TRUE)
read_length <- as.integer(arguments[2])

# SPP's tags are 5' ends, negative on the minus strand, as its tagAlign reader gives them.
reads <- read.delim(arguments[1], header = FALSE)
tags <- split(ifelse(reads$V6 == "+", reads$V2, -reads$V3), reads$V1)
curve <- get.binding.characteristics(
  list(tags = tags), srange = c(0, 1500), bin = 5, accept.all.tags = TRUE
)$cross.correlation

baseline <- tail(curve$y, 1)
is_maximum <- c(FALSE, diff(diff(curve$y) >= 0) < 0, FALSE)
peak <- max(curve$y[is_maximum & curve$x > read_length + 10])
phantom <- max(curve$y[abs(curve$x - read_length) <= 10])
cat(peak / baseline, (peak - baseline) / (phantom - baseline), "\n")
