"""The report files. Each module here is a format: it has a `TITLE`, and `write(view, out)`."""
