"""What a run writes beside its pointings' folders."""

CATALOGUE, PARQUET, REGIONS = "catalogue.fits", "catalogue.parquet", "catalogue.reg"
SUMMARY, REPORT, LOG, CLUSTER = "summary.json", "report.html", "run.log", "cluster"
OUTPUTS = (CATALOGUE, PARQUET, REGIONS, SUMMARY, REPORT, LOG, CLUSTER)
RESERVED = (*OUTPUTS, "run.json")
"""A pointing cannot have these names."""
