"""The works that a methods paragraph may cite, by the words that cite them."""

REFERENCES = {
    "Azzalini, 1985": "Azzalini, A. (1985). A class of distributions which includes the normal ones. "
    "Scandinavian Journal of Statistics, 12, 171–178.",
    "Binder, 1983": "Binder, D. A. (1983). On the variances of asymptotically normal estimators from complex "
    "surveys. International Statistical Review, 51, 279–292.",
    "Birnbaum, 1968": "Birnbaum, A. (1968). Some latent trait models and their use in inferring an "
    "examinee's ability. In F. M. Lord & M. R. Novick, Statistical theories of mental test scores. "
    "Addison-Wesley.",
    "Bock & Aitkin, 1981": "Bock, R. D., & Aitkin, M. (1981). Marginal maximum likelihood estimation of item "
    "parameters: Application of an EM algorithm. Psychometrika, 46, 443–459.",
    "Cai & Monroe, 2014": "Cai, L., & Monroe, S. (2014). A new statistic for evaluating item response theory "
    "models for ordinal data. National Center for Research on Evaluation, Standards, and Student Testing.",
    "Hoffman & Gelman, 2014": "Hoffman, M. D., & Gelman, A. (2014). The No-U-Turn sampler: Adaptively "
    "setting path lengths in Hamiltonian Monte Carlo. Journal of Machine Learning Research, 15, 1593–1623.",
    "Lumley & Scott, 2015": "Lumley, T., & Scott, A. (2015). AIC and BIC for modeling with complex survey "
    "data. Journal of Survey Statistics and Methodology, 3, 1–18.",
    "Masters, 1982": "Masters, G. N. (1982). A Rasch model for partial credit scoring. Psychometrika, 47, "
    "149–174.",
    "Maydeu-Olivares & Joe, 2006": "Maydeu-Olivares, A., & Joe, H. (2006). Limited information "
    "goodness-of-fit testing in multidimensional contingency tables. Psychometrika, 71, 713–732.",
    "Muraki, 1992": "Muraki, E. (1992). A generalized partial credit model: Application of an EM algorithm. "
    "Applied Psychological Measurement, 16, 159–176.",
    "Rasch, 1960": "Rasch, G. (1960). Probabilistic models for some intelligence and attainment tests. "
    "Danish Institute for Educational Research.",
    "Rost, 1990": "Rost, J. (1990). Rasch models in latent classes: An integration of two approaches to item "
    "analysis. Applied Psychological Measurement, 14, 271–282.",
    "Samejima, 1969": "Samejima, F. (1969). Estimation of latent ability using a response pattern of graded "
    "scores. Psychometric Monograph No. 17. Psychometric Society.",
    "Sen, Cohen & Kim, 2016": "Sen, S., Cohen, A. S., & Kim, S.-H. (2016). The impact of non-normality on "
    "extraction of spurious latent classes in mixture IRT models. Applied Psychological Measurement, 40, "
    "98–113.",
    "Snijders, 2001": "Snijders, T. A. B. (2001). Asymptotic null distribution of person fit statistics with "
    "estimated person parameter. Psychometrika, 66, 331–342.",
    "Vehtari et al., 2021": "Vehtari, A., Gelman, A., Simpson, D., Carpenter, B., & Bürkner, P.-C. (2021). "
    "Rank-normalization, folding, and localization: An improved R-hat for assessing convergence of MCMC. "
    "Bayesian Analysis, 16, 667–718.",
    "Vehtari, Gelman & Gabry, 2017": "Vehtari, A., Gelman, A., & Gabry, J. (2017). Practical Bayesian model "
    "evaluation using leave-one-out cross-validation and WAIC. Statistics and Computing, 27, 1413–1432.",
    "Vuong, 1989": "Vuong, Q. H. (1989). Likelihood ratio tests for model selection and non-nested "
    "hypotheses. Econometrica, 57, 307–333.",
    "Wall, Park & Moustaki, 2015": "Wall, M. M., Park, J. Y., & Moustaki, I. (2015). IRT modeling in the "
    "presence of zero-inflation with application to psychiatric disorder severity. Applied Psychological "
    "Measurement, 39, 583–597.",
    "Woods & Lin, 2009": "Woods, C. M., & Lin, N. (2009). Item response theory with estimation of the latent "
    "density using Davidian curves. Applied Psychological Measurement, 33, 102–117.",
    "Woods & Thissen, 2006": "Woods, C. M., & Thissen, D. (2006). Item response theory with estimation of "
    "the latent population distribution using spline-based densities. Psychometrika, 71, 281–301.",
}

# By keyword: the name in prose, and its source. A part that is not listed goes by its keyword.
FAMILIES = {
    "rasch": ("Rasch", "Rasch, 1960"),
    "2pl": ("two-parameter logistic", "Birnbaum, 1968"),
    "3pl": ("three-parameter logistic", "Birnbaum, 1968"),
    "graded": ("graded response", "Samejima, 1969"),
    "pcm": ("partial credit", "Masters, 1982"),
    "gpcm": ("generalized partial credit", "Muraki, 1992"),
}
DENSITIES = {
    "normal": ("normal", ""),
    "mixture": ("normal-mixture", "Wall, Park & Moustaki, 2015"),
    "ramsay": ("Ramsay-curve", "Woods & Thissen, 2006"),
    "davidian": ("Davidian-curve", "Woods & Lin, 2009"),
    "skew-normal": ("skew-normal", "Azzalini, 1985"),
    "histogram": ("histogram", "Bock & Aitkin, 1981"),
}


def cited_in(text: str) -> list[str]:
    return [reference for citation, reference in REFERENCES.items() if citation in text]
