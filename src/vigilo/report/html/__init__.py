"""The pages that the HTML report and the viewer share."""
