# Simulates three data sets and stores what R mirt and TAM make of them: `Rscript make.R`, in this folder.
suppressMessages({ library(mirt); library(TAM) })
set.seed(7)
slopes <- c(0.8, 1.1, 1.4, 0.9, 1.2, 1.0)
places <- seq(-0.8, 0.8, length.out = 6)
answers <- function(n, steps, mean = 0) {
  theta <- rnorm(n, mean) + outer(rnorm(n, 0, 0.6), c(1, 1, 0, 0, 0, 0))  # the first two items are dependent
  latent <- sweep(sweep(theta, 2, places), 2, slopes, "*") + rlogis(6 * n)
  setNames(data.frame(Reduce(`+`, lapply(steps, function(step) latent > step), 0)), paste0("q", 1:6))
}
stored <- function(name, table) {
  counts <- aggregate(list(count = rep(1, nrow(table))), table, sum)
  write.csv(counts, paste0(name, ".csv"), row.names = FALSE, quote = FALSE)
  table
}
binary <- stored("binary", answers(3000, 0))
ordinal <- stored("ordinal", answers(1500, c(-0.8, 0.8))[1:5])
grouped <- stored("grouped", rbind(cbind(answers(1200, 0), group = 0), cbind(answers(800, 0, 0.5), group = 1)))

rows <- list()
note <- function(case, ...) {
  values <- list(...)
  for (name in names(values)) rows[[length(rows) + 1]] <<- data.frame(case, name, value = signif(values[[name]], 8))
}
overall <- function(case, m2) note(case, statistic = m2[[1]], df = m2$df, rmsea = m2$RMSEA,
                                   rmsea_lower = m2$RMSEA_5, rmsea_upper = m2$RMSEA_95)
cases <- list(rasch = list(binary, "Rasch"), `2pl` = list(binary, "2PL"),
              graded = list(ordinal, "graded"), gpcm = list(ordinal, "gpcm"))
for (case in names(cases)) {
  data <- cases[[case]][[1]]
  fit <- mirt(data, 1, cases[[case]][[2]], TOL = 1e-8, verbose = FALSE, technical = list(NCYCLES = 5000))
  m2 <- M2(fit, type = if (max(data) == 1) "M2*" else "C2")
  overall(case, m2)
  sums <- fscores(fit, method = "EAPsum", full.scores = FALSE, verbose = FALSE)
  items <- itemfit(fit)
  note(case, srmsr = m2$SRMSR, theta = sums$F1, se = sums$SE_F1, expected = sums$expected,
       s_x2 = items$S_X2, s_x2_df = items$df.S_X2, eap = empirical_rxx(fscores(fit, full.scores.SE = TRUE)))
}
fit <- multipleGroup(grouped[1:6], 1, factor(grouped$group), TOL = 1e-8, verbose = FALSE,
                     invariance = c("slopes", "intercepts", "free_means", "free_var"))
overall("groups", M2(fit))
fit <- tam.mml(binary, verbose = FALSE, control = list(nodes = seq(-6, 6, length.out = 61), conv = 1e-7, convD = 1e-7))
mean_squares <- msq.itemfit(fit)$itemfit
note("rasch", infit = mean_squares$Infit, outfit = mean_squares$Outfit, rmsd = IRT.itemfit(fit)$RMSD$Group1)
write.csv(do.call(rbind, rows), "expected.csv", row.names = FALSE, quote = FALSE)
