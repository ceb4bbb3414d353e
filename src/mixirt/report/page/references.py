"""The works that a methods paragraph may cite, by the words that cite them."""

REFERENCES = {
    "Andrich, 1978": "Andrich, D. (1978). A rating formulation for ordered response categories. "
    "Psychometrika, 43, 561–573.",
    "Azzalini, 1985": "Azzalini, A. (1985). A class of distributions which includes the normal ones. "
    "Scandinavian Journal of Statistics, 12, 171–178.",
    "Barton & Lord, 1981": "Barton, M. A., & Lord, F. M. (1981). An upper asymptote for the three-parameter "
    "logistic item-response model (Research Report RR-81-20). Educational Testing Service.",
    "Binder, 1983": "Binder, D. A. (1983). On the variances of asymptotically normal estimators from complex "
    "surveys. International Statistical Review, 51, 279–292.",
    "Birnbaum, 1968": "Birnbaum, A. (1968). Some latent trait models and their use in inferring an "
    "examinee's ability. In F. M. Lord & M. R. Novick, Statistical theories of mental test scores. "
    "Addison-Wesley.",
    "Bock, 1972": "Bock, R. D. (1972). Estimating item parameters and latent ability when responses are "
    "scored in two or more nominal categories. Psychometrika, 37, 29–51.",
    "Bock & Aitkin, 1981": "Bock, R. D., & Aitkin, M. (1981). Marginal maximum likelihood estimation of item "
    "parameters: Application of an EM algorithm. Psychometrika, 46, 443–459.",
    "Cai & Monroe, 2014": "Cai, L., & Monroe, S. (2014). A new statistic for evaluating item response theory "
    "models for ordinal data. National Center for Research on Evaluation, Standards, and Student Testing.",
    "Gibbons & Hedeker, 1992": "Gibbons, R. D., & Hedeker, D. R. (1992). Full-information item bi-factor "
    "analysis. Psychometrika, 57, 423–436.",
    "Goodman, 1974": "Goodman, L. A. (1974). Exploratory latent structure analysis using both identifiable "
    "and unidentifiable models. Biometrika, 61, 215–231.",
    "Hoffman & Gelman, 2014": "Hoffman, M. D., & Gelman, A. (2014). The No-U-Turn sampler: Adaptively "
    "setting path lengths in Hamiltonian Monte Carlo. Journal of Machine Learning Research, 15, 1593–1623.",
    "Jennrich & Sampson, 1966": "Jennrich, R. I., & Sampson, P. F. (1966). Rotation for simple loadings. "
    "Psychometrika, 31, 313–323.",
    "Lumley & Scott, 2015": "Lumley, T., & Scott, A. (2015). AIC and BIC for modeling with complex survey "
    "data. Journal of Survey Statistics and Methodology, 3, 1–18.",
    "Masters, 1982": "Masters, G. N. (1982). A Rasch model for partial credit scoring. Psychometrika, 47, "
    "149–174.",
    "Maydeu-Olivares & Joe, 2006": "Maydeu-Olivares, A., & Joe, H. (2006). Limited information "
    "goodness-of-fit testing in multidimensional contingency tables. Psychometrika, 71, 713–732.",
    "Molenaar & Hoijtink, 1990": "Molenaar, I. W., & Hoijtink, H. (1990). The many null distributions of "
    "person fit indices. Psychometrika, 55, 75–106.",
    "Muraki, 1990": "Muraki, E. (1990). Fitting a polytomous item response model to Likert-type data. "
    "Applied Psychological Measurement, 14, 59–71.",
    "Muraki, 1992": "Muraki, E. (1992). A generalized partial credit model: Application of an EM algorithm. "
    "Applied Psychological Measurement, 16, 159–176.",
    "Ramsay, 1988": "Ramsay, J. O. (1988). Monotone regression splines in action. Statistical Science, 3, "
    "425–441.",
    "Rasch, 1960": "Rasch, G. (1960). Probabilistic models for some intelligence and attainment tests. "
    "Danish Institute for Educational Research.",
    "Rodriguez, Reise & Haviland, 2016": "Rodriguez, A., Reise, S. P., & Haviland, M. G. (2016). Evaluating "
    "bifactor models: Calculating and interpreting statistical indices. Psychological Methods, 21, 137–150.",
    "Rost, 1990": "Rost, J. (1990). Rasch models in latent classes: An integration of two approaches to item "
    "analysis. Applied Psychological Measurement, 14, 271–282.",
    "Samejima, 1969": "Samejima, F. (1969). Estimation of latent ability using a response pattern of graded "
    "scores. Psychometric Monograph No. 17. Psychometric Society.",
    "Sen, Cohen & Kim, 2016": "Sen, S., Cohen, A. S., & Kim, S.-H. (2016). The impact of non-normality on "
    "extraction of spurious latent classes in mixture IRT models. Applied Psychological Measurement, 40, "
    "98–113.",
    "Tutz, 1990": "Tutz, G. (1990). Sequential item response models with an ordered response. British "
    "Journal of Mathematical and Statistical Psychology, 43, 39–55.",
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
    "Yamamoto, 1995": "Yamamoto, K. (1995). Estimating the effects of test length and test time on parameter "
    "estimation using the HYBRID model (TOEFL Technical Report TR-10). Educational Testing Service.",
}

# By keyword: the name in prose, and its source. A density that is not listed goes by its keyword.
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
