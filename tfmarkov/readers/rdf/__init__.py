"""Readers of RDF files and rdflib graphs."""
