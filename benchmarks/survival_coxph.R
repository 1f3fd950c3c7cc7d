# Hazard ratios by R's coxph. Usage: Rscript survival_coxph.R PATIENTS.tsv
# The table has time, event, burden and age, and then a 0/1 column for each gene.
library(survival)
patients <- read.delim(commandArgs(TRUE)[1], check.names = FALSE)
for (gene in names(patients)[-(1:4)]) {
  patients$mutated <- patients[[gene]]
  unadjusted <- coxph(Surv(time, event) ~ mutated + age, patients)
  adjusted <- update(unadjusted, . ~ . + poly(log(burden + 0.5), 2))
  ratios <- exp(c(coef(adjusted)[1], confint(adjusted)[1, ], coef(unadjusted)[1]))
  cat(gene, format(ratios, digits = 12), "\n")
}
