usage:
  mandatory-flags:
    desc: >-
      The workflow's library must be installed beside Snakemake: run `pip install .` in a clone.
    flags: ""
  software-stack-deployment:
    conda: true
    apptainer: false
    apptainer+conda: false
  report: true
