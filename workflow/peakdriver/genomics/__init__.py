"""Operations on genomic coordinates that no file format is involved in."""
