"""The real data sets that the validation scripts use: how many of each file's first columns are items."""

from pathlib import Path

import pandas as pd

import mixirt as mx

ITEMS = {
    "bfi": 25, "cdi_youth_depression": 26, "cesd": 20, "fbl_tenseness": 8, "fraction_subtraction": 20,
    "hads": 14, "icar16_raw": 16, "ipip50_online": 50, "lsat7": 5, "mathexam14w": 13, "mobility": 8,
    "msq_negative_affect": 10, "naep1996_math": 12, "nhanes2007_phq9_sleepiness": 17,
    "nhanes2011_2018_phq9": 9, "nhanes2011_unhealthy_days": 5, "nhanes2017_food_security": 10,
    "nhanes2017_phq9": 9, "nhanes2017_phq9_binary": 9, "nhanes2017_physical_function": 18,
    "nsduh2014_pain_relievers": 7, "nsduh2018_alcohol_criteria": 11, "phq_gad_two_waves": 32,
    "pirls2011_reader_omits": 35, "pisa2009_austria_math": 11, "pisa2012_usa_math_booklets": 76,
    "promis_anxiety": 29, "promis_depression": 28, "rapi_alcohol_problems": 23, "read_testlets": 12,
    "sat12_scored": 32, "science": 4, "spm_ls": 12, "timss2007_g8_russia_not_reached": 30,
    "timss2011_g8_aus_twn": 11, "timss2011_g8_taiwan_binary": 11, "verbal_aggression_ordinal": 24,
    "verbal_aggression_va12": 12,
}  # fmt: skip


def real_file(folder, name):
    """Its answers, without any survey design. Raw options are scored by their key."""
    frame = pd.read_csv(Path(folder, f"{name}.csv")).iloc[:, : ITEMS[name]]
    key = Path(folder, f"{name.removesuffix('_raw')}_key.csv")
    options = {"key": dict(pd.read_csv(key).to_numpy())} if name.endswith("_raw") else {}
    return mx.Responses(frame, list(frame.columns), **options)


def usual_family(data):
    return "2pl" if all(len(set(column[column > -1000])) <= 2 for column in data.values.T) else "graded"
