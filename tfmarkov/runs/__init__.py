"""Jobs and their output directories: locking, staging, records, and loading.

tfmarkov deletes or replaces a file only if one of its records shows that it wrote that file.
"""
