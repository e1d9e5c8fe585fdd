"""The built-in data sets. Importing this package does not import pandas."""
