"""The interpretation and exports of a tested study. docs/guide/study-outputs.md describes them."""
