"""What follows from estimates: tables, linking, scores, simulation and saved files."""
