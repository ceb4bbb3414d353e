# Writes R mirt's parameters, scores and score tables for simulated data, which tests/scoring compares with.
# Run from the repository's root: Rscript validation/scoring_peers.R
suppressMessages(library(mirt))
set.seed(16)
save <- function(table, name, ...) write.csv(table, file.path("tests/scoring/stored", paste0(name, ".csv")), ...)

a <- c(1.1, 1.6, 2.3, 1.3, 1.9, 0.9)
d <- outer(c(0.8, 0.1, -0.5, 0.4, -0.9, 0.2), c(1.3, 0, -1.5), "+")
theta <- matrix(rnorm(1500))
ordinal <- simdata(a, d, itemtype = "graded", Theta = theta)
binary <- simdata(a, d[, 2], itemtype = "dich", guess = 0.15, Theta = theta)
cases <- list(
  graded = list(ordinal, "graded"),
  gpcm = list(ordinal, "gpcm"),
  pcm = list(ordinal, "Rasch"),
  nominal = list(ordinal, "nominal"),
  mixed = list(cbind(binary[, 1:3], ordinal[, 4:6]), c("3PL", "2PL", "3PL", "graded", "graded", "graded"))
)
for (name in names(cases)) {
  data <- cases[[name]][[1]]
  model <- mirt(data, 1, cases[[name]][[2]], verbose = FALSE, TOL = 1e-3)
  whole <- coef(model, simplify = TRUE)
  save(if (name == "pcm") whole else whole$items, paste0(name, "_intercepts"))
  if (name != "pcm") save(coef(model, simplify = TRUE, IRTpars = TRUE)$items, paste0(name, "_thresholds"))
  people <- data[1:15, ]
  people[1:5, c(2, 5)] <- NA
  score <- function(...) fscores(model, quadpts = 201, theta_lim = c(-9, 9), ...)
  save(cbind(people, score(response.pattern = people)), paste0(name, "_eap"), row.names = FALSE)
  if (name == "nominal") next
  save(score(method = "EAPsum", full.scores = FALSE, verbose = FALSE)[, 1:3], paste0(name, "_eapsum"), row.names = FALSE)
  information <- sapply(1:6, function(j) iteminfo(extract.item(model, j), matrix(c(-2, 0, 1.5))))
  save(information, paste0(name, "_information"), row.names = FALSE)
}

slopes <- cbind(a * (1:6 <= 3), a * (1:6 > 3))
data <- simdata(slopes, d, 1500, "graded", sigma = matrix(c(1, 0.6, 0.6, 1), 2))
model <- mirt(data, mirt.model("F1 = 1-3\nF2 = 4-6\nCOV = F1*F2"), verbose = FALSE, TOL = 1e-3)
save(coef(model, simplify = TRUE), "factors_intercepts")
options(digits = 10, width = 200)
capture.output(print(coef(model, simplify = TRUE), digits = 8), file = "tests/scoring/stored/factors_printed.txt")
save(cbind(data[1:15, ], fscores(model, response.pattern = data[1:15, ], quadpts = 61)), "factors_eap", row.names = FALSE)
