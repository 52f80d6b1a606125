"""Reports of measurements: text with bars, JSON, a plot and a page. All four take their words from `wording`."""
