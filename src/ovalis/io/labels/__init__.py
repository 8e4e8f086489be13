"""One module for each label format. Their conventions stay inside these modules."""
