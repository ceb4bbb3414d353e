# Simulates the samples in this folder and stores what R's survey package makes of them.
# Run it here: Rscript make.R
library(survey)
options(survey.replicates.mse = TRUE)
set.seed(1)

simulate <- function(psus_by_stratum) {
  units <- data.frame(stratum = rep(seq_along(psus_by_stratum), psus_by_stratum), psu = sequence(psus_by_stratum))
  units$level <- rnorm(nrow(units), 1)
  d <- units[rep(seq_len(nrow(units)), sample(2:4, nrow(units), TRUE)), ]
  n <- nrow(d)
  data.frame(d[c("stratum", "psu")], weight = round(runif(n, 5, 50), 1),
             x = round(d$level + rnorm(n), 2), y = round(d$level * rexp(n), 2),
             inside = d$level > 0.7 & d$stratum != 2 & runif(n) < 0.8, item = rbinom(n, 1, 0.5))
}
clustered <- function(d) svydesign(~psu, strata = ~stratum, weights = ~weight, data = d, nest = TRUE)
save_sample <- function(d, name) write.csv(d, paste0(name, ".csv"), row.names = FALSE, quote = FALSE)

expected <- NULL
record <- function(case, design) {
  for (subpopulation in c(FALSE, TRUE)) {
    part <- if (subpopulation) subset(design, inside) else design
    v <- vcov(svytotal(~ x + y, part))
    expected <<- rbind(expected, data.frame(case, subpopulation, xx = v[1, 1], xy = v[1, 2], yy = v[2, 2], df = degf(part)))
  }
}
record_replicates <- function(case, design, ...) {
  replicated <- as.svrepdesign(design, ...)
  save_sample(cbind(design$variables, rep = unname(weights(replicated, "analysis"))), case)
  record(case, replicated)
}

uneven <- simulate(c(2, 3, 4, 3))
save_sample(uneven, "uneven")
record("weights", svydesign(~1, weights = ~weight, data = uneven))
record("strata", svydesign(~1, strata = ~stratum, weights = ~weight, data = uneven))
record("clusters", svydesign(~psu, weights = ~weight, data = uneven))
record("both", clustered(uneven))

lone <- simulate(c(3, 2, 1, 4))
lone$inside <- lone$inside | !duplicated(lone$stratum)
save_sample(lone, "lone")
for (rule in c("adjust", "average", "certainty")) {
  options(survey.lonely.psu = rule)
  record(rule, clustered(lone))
}

paired <- clustered(simulate(rep(2, 6)))
record_replicates("jk1", svydesign(~psu, weights = ~weight, data = uneven), type = "JK1")
record_replicates("jkn", clustered(uneven), type = "JKn")
record_replicates("brr", paired, type = "BRR")
record_replicates("fay", paired, type = "Fay", fay.rho = 0.3)
fay <- read.csv("fay.csv")
for (type in c("JK2", "successive-difference")) {
  record(type, suppressWarnings(svrepdesign(data = fay, weights = ~weight, repweights = "rep", type = type)))
}

save_sample(expected, "expected")
