"""Using a calibration: given parameters, T-scores, score tables, short forms and linking."""
