"""From maps to region rankings and disease-focus scores."""
