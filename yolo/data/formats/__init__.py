"""One reader a format. Each turns one file's text into a LabelFile, or raises UserError."""
