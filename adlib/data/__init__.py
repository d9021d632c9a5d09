"""Cohort tables, images, stats files, splits and simulation."""
