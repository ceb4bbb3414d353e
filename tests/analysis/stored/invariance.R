# What R mirt makes of the checks' grouped data: `Rscript invariance.R`, in this folder.
suppressMessages(library(mirt))
counts <- read.csv("../../checks/stored/grouped.csv")
people <- counts[rep(seq_len(nrow(counts)), counts$count), ]
models <- list(configural = "", metric = c("slopes", "free_var"),
               scalar = c("slopes", "intercepts", "free_means", "free_var"))
rows <- lapply(names(models), function(model) {
  fit <- multipleGroup(people[1:6], 1, factor(people$group), invariance = models[[model]], TOL = 1e-8, verbose = FALSE)
  m2 <- M2(fit)
  data.frame(model, n_params = extract.mirt(fit, "nest"), loglik = extract.mirt(fit, "logLik"),
             m2 = m2$M2, m2_df = m2$df, rmsea = m2$RMSEA, cfi = m2$CFI, tli = m2$TLI)
})
write.csv(do.call(rbind, rows), "invariance.csv", row.names = FALSE, quote = FALSE)
