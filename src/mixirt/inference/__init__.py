"""What a fit says about its population: prevalence, Wald tests, and the classes' ties to other variables."""
