"""Genotype files, as a column of allele counts for each SNP."""
